package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/spf13/cobra"
)

const maxWorkers = 64

// driving has the flags of the commands that drive a browser.
type driving struct {
	workers int
	timeout duration
}

func (d *driving) addTimeoutFlag(command *cobra.Command) {
	d.workers, d.timeout = 1, duration(time.Minute)
	command.Flags().Var(&d.timeout, "timeout", "give a page at most `TIME`, such as 90s")
}

func (d *driving) addDrivingFlags(command *cobra.Command) {
	d.addTimeoutFlag(command)
	// A tab spends most of its time waiting.
	command.Flags().IntVar(&d.workers, "workers", min(2*runtime.NumCPU(), 8), "load `N` pages at a time")
}

func (d *driving) checkDrivingFlags() error {
	if d.workers < 1 || d.workers > maxWorkers {
		return usageProblem(fmt.Errorf("--workers must be from 1 to %d", maxWorkers), "")
	} else if d.timeout == 0 {
		return usageProblem(errors.New("--timeout must be more than 0"), "")
	}
	return nil
}

// findChromium returns a browser of the family that crawls are made with.
func findChromium(name string) (browser.Program, error) {
	program, err := browser.Find(name)
	if err == nil && program.IsFirefox() {
		return program, failed(errors.New("this needs Chrome, Chromium or Edge"), "install one, or give the program's path to --browser")
	}
	return program, err
}

func drive(ctx context.Context, program browser.Program, through *proxy.Proxy) (*browser.Driver, error) {
	return program.Drive(ctx, browser.Options{Proxy: through.URL(), Trust: through.Trust()})
}

// progressBar shows how many of some things are done.
func progressBar(work string, done, total int, noun string) string {
	const width = 20
	filled := width * done / max(total, done, 1)
	return fmt.Sprintf("%s [%s%s] %d of %s", work, strings.Repeat("█", filled), strings.Repeat("·", width-filled), done, count(total, noun))
}
