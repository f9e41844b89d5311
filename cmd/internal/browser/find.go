// Package browser opens an installed browser on a throwaway profile that trusts
// the proxy and sends everything through it. It can also drive one unseen.
package browser

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// ErrNotFound means that the wanted browser is not installed.
var ErrNotFound = errors.New("not installed")

// Program is an installed browser.
type Program struct {
	Name string
	Path string
}

// IsFirefox reports whether it is Firefox, and not one of the Chromium family.
func (p Program) IsFirefox() bool { return p.Name == "firefox" }

var products = []struct {
	name       string
	commands   []string
	macPath    string // under Applications
	windowsExe string // under a program folder
}{
	{"chrome", []string{"google-chrome", "google-chrome-stable"}, "Google Chrome.app/Contents/MacOS/Google Chrome", `Google\Chrome\Application\chrome.exe`},
	{"chromium", []string{"chromium", "chromium-browser"}, "Chromium.app/Contents/MacOS/Chromium", `Chromium\Application\chrome.exe`},
	{"edge", []string{"microsoft-edge", "microsoft-edge-stable"}, "Microsoft Edge.app/Contents/MacOS/Microsoft Edge", `Microsoft\Edge\Application\msedge.exe`},
	{"firefox", []string{"firefox", "firefox-esr"}, "Firefox.app/Contents/MacOS/firefox", `Mozilla Firefox\firefox.exe`},
}

// Names lists the browsers that [Find] knows by name.
func Names() []string {
	var names []string
	for _, product := range products {
		names = append(names, product.name)
	}
	return names
}

// Find returns the browser with a name from [Names], or at a path. For "" it returns the first that is installed.
func Find(wanted string) (Program, error) {
	for _, product := range products {
		if wanted != "" && !strings.EqualFold(wanted, product.name) {
			continue
		}
		places := product.commands
		switch home, _ := os.UserHomeDir(); runtime.GOOS {
		case "darwin":
			places = append(places, filepath.Join("/Applications", product.macPath), filepath.Join(home, "Applications", product.macPath))
		case "windows":
			for _, folder := range []string{"ProgramFiles", "ProgramFiles(x86)", "LocalAppData"} {
				places = append(places, filepath.Join(os.Getenv(folder), product.windowsExe))
			}
		}
		for _, place := range places {
			if path, err := exec.LookPath(place); err == nil {
				return Program{product.name, path}, nil
			}
		}
	}
	if wanted == "" {
		return Program{}, fmt.Errorf("Chrome, Chromium, Edge and Firefox are %w", ErrNotFound) //nolint:staticcheck // a name
	}
	path, err := exec.LookPath(wanted)
	if err != nil {
		return Program{}, fmt.Errorf("the browser %q is %w", wanted, ErrNotFound)
	}
	if strings.Contains(strings.ToLower(filepath.Base(path)), "firefox") {
		return Program{"firefox", path}, nil
	}
	return Program{filepath.Base(path), path}, nil
}

// HasDisplay reports whether a window can be shown.
func HasDisplay() bool {
	return runtime.GOOS == "darwin" || runtime.GOOS == "windows" || os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}
