//go:build !linux

package warcstore

// boundResidentTables leaves the pages of Badger's mapped tables to the system.
func (*index) boundResidentTables() (stop func()) { return func() {} }
