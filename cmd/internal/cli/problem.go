package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"net"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/reprise-archive/reprise/warcstore/storage"
)

const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

// problem is an error with a next step and an exit status.
type problem struct {
	error  // nil if the output has already said it
	hint   string
	status int
}

func (p *problem) Error() string { return fmt.Sprint(p.error) }

func (p *problem) Unwrap() error { return p.error }

// errFound ends a command that found a miss, a difference or damage, and has printed it.
var errFound = &problem{status: exitFailed}

func usageProblem(err error, hint string) *problem { return &problem{err, hint, exitUsage} }

func failed(err error, hint string) *problem { return &problem{err, hint, exitFailed} }

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// problemOf gives the next step for errors that any command can meet.
func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	socket, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, proxy.ErrNeedsAuth):
		return usageProblem(err, "add --auth USER:PASSWORD, or listen on 127.0.0.1 with no --balancer")
	case errors.Is(err, proxy.ErrUntrusted):
		return failed(err, "to see how to trust it, run: reprise ca")
	case errors.Is(err, browser.ErrNotFound):
		return failed(err, "install it, or give the program's path to --browser")
	case errors.Is(err, warcstore.ErrNewerFormat):
		return failed(err, "upgrade reprise")
	case isA[*warcstore.WaitingError](err):
		return failed(err, "nothing is lost: any reprise that has this collection open on this machine, such as reprise ls, uploads them when it can")
	case errors.Is(err, storage.ErrBadAddress):
		return usageProblem(err, "")
	case errors.Is(err, storage.ErrSettings):
		return failed(err, "check the AWS_ variables, and the files in ~/.aws")
	case errors.Is(err, storage.ErrRefused):
		return failed(err, "check that the bucket exists, and AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	case errors.Is(err, storage.ErrUnavailable):
		return failed(err, "check that the store is running, and AWS_ENDPOINT_URL")
	case isA[*warcstore.Damage](err):
		return failed(err, "the file's whole records are still used; for a full report, run: reprise check")
	case isA[*warcstore.WriteError](err):
		return failed(err, "check that the folder can be written to and that its disk has room; earlier records are safe")
	case socket != nil && socket.Op == "listen":
		return failed(err, "choose another address with --listen; 127.0.0.1:0 takes a free port")
	case errors.Is(err, fs.ErrPermission):
		return failed(err, "check the owner and permissions of that path")
	}
	return failed(err, "")
}
