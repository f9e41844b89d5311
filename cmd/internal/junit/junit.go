// Package junit writes results in the XML that CI services show as tests.
package junit

import (
	"encoding/xml"
	"io"
	"strings"
)

// A Case is one test. It passes if it has no failures and is not skipped.
type Case struct {
	Class, Name string
	// Failures has a line for each.
	Failures []string
	// Skipped gives the reason, if it was.
	Skipped string
}

type verdict struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type testcase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *verdict `xml:"failure"`
	Skipped *verdict `xml:"skipped"`
}

type testsuite struct {
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Skipped  int        `xml:"skipped,attr"`
	Cases    []testcase `xml:"testcase"`
}

// Write writes one suite.
func Write(w io.Writer, name string, cases []Case) error {
	suite := testsuite{Name: name, Tests: len(cases)}
	for _, c := range cases {
		element := testcase{Class: c.Class, Name: c.Name}
		if len(c.Failures) > 0 {
			element.Failure = &verdict{c.Failures[0], strings.Join(c.Failures, "\n")}
			suite.Failures++
		} else if c.Skipped != "" {
			element.Skipped = &verdict{Message: c.Skipped}
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, element)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name  `xml:"testsuites"`
		Suite   testsuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
