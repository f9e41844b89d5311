package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/proxy"
)

const quitTimeout = 5 * time.Second

// Options say what a browser opens, and through what.
type Options struct {
	Proxy    *url.URL
	Trust    proxy.Trust
	URLs     []string
	Headless bool
	// extraArgs are for a browser that is to be driven.
	extraArgs []string
}

// A Browser is a running browser on a profile of its own.
type Browser struct {
	*process
	profile string
}

// Launch starts the browser. The caller closes it, which deletes the profile.
func (p Program) Launch(ctx context.Context, options Options) (*Browser, error) {
	profile, err := os.MkdirTemp(p.profileParent(), "reprise-profile-")
	if err != nil {
		return nil, err
	}
	prepare := prepareChromium
	if p.IsFirefox() {
		prepare = prepareFirefox
	}
	if len(options.URLs) == 0 {
		options.URLs = []string{"about:blank"}
	}
	args, err := prepare(ctx, p, profile, options)
	var running *process
	if err == nil {
		running, err = p.start(profile, slices.Concat(args, options.extraArgs, options.URLs), options.extraArgs != nil)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start %s: %w", p.Name, err), os.RemoveAll(profile))
	}
	return &Browser{running, profile}, nil
}

// profileParent returns "" for the temporary folder, which a browser from a snap cannot see.
func (p Program) profileParent() string {
	home, _ := os.UserHomeDir()
	if _, err := os.Stat(filepath.Join("/snap/bin", p.Name)); err == nil && home != "" {
		if common := filepath.Join(home, "snap", p.Name, "common"); os.MkdirAll(common, 0o700) == nil {
			return common
		}
	}
	return ""
}

// Close asks the browser to quit, so that its pages can finish their journals.
func (b *Browser) Close() error {
	b.stop()
	// Helper processes may hold files for a moment longer.
	err := os.RemoveAll(b.profile)
	for deadline := time.Now().Add(quitTimeout); err != nil && time.Now().Before(deadline); err = os.RemoveAll(b.profile) {
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

type process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
	err     error
	stop    func()
}

// start runs the browser. One that is unseen must not outlive reprise, as nobody could close it.
func (p Program) start(profile string, args []string, unseen bool) (*process, error) {
	log, err := os.Create(filepath.Join(profile, "output.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	r := &process{command: exec.Command(p.Path, args...), log: log.Name(), exited: make(chan struct{})} // stop ends it
	r.command.Stdout, r.command.Stderr = log, log
	r.command.Env = append(os.Environ(), "MOZ_CRASHREPORTER_DISABLE=1")
	if detach(r.command); unseen {
		dieWithParent(r.command)
	}
	if err := r.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		r.err = r.command.Wait()
		close(r.exited)
	}()
	r.stop = sync.OnceFunc(func() {
		askToQuit(r.command.Process)
		select {
		case <-r.exited:
		case <-time.After(quitTimeout):
		}
		killAll(r.command.Process)
		<-r.exited
	})
	return r, nil
}

// awaitFile returns a pattern's submatches in a file, once the browser has written that.
func (r *process) awaitFile(ctx context.Context, path string, pattern *regexp.Regexp) ([]string, error) {
	for {
		text, _ := os.ReadFile(path)
		if found := pattern.FindStringSubmatch(string(text)); found != nil {
			return found, nil
		}
		select {
		case <-r.exited:
			return nil, cmp.Or(r.Err(), errors.New("it quit at once"))
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Exited is closed when the browser has ended.
func (r *process) Exited() <-chan struct{} { return r.exited }

// Err returns, once the browser has ended, why it failed, with its fatal or last message.
func (r *process) Err() error {
	if r.err == nil {
		return nil
	}
	output, _ := os.ReadFile(r.log)
	text := strings.TrimSpace(string(output))
	if _, fatal, ok := strings.Cut(text, ":FATAL:"); ok {
		text, _, _ = strings.Cut(fatal, "\n")
	}
	return fmt.Errorf("%w: %s", r.err, text[strings.LastIndexByte(text, '\n')+1:])
}
