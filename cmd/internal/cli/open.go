package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/spf13/cobra"
)

func openCommand(t *terminal) *cobra.Command {
	var name string
	var headless bool
	command := &cobra.Command{
		Use:   "open HOST:PORT [URL...]",
		Short: "Open a browser on someone else's replay port",
		Long: `Opens a browser that goes through the reprise at HOST:PORT, and shows its console. Only
that browser's throwaway profile trusts the archive's certificate, so nothing lasts.`,
		Example: `  reprise open archive.example.org:8080`,
		Args:    takes(math.MaxInt, "HOST:PORT"),
		RunE:    running(func(ctx context.Context, args []string) error { return openRemote(ctx, t, args, name, headless) }),
	}
	command.Flags().StringVar(&name, "browser", "", "open `NAME`: "+strings.Join(browser.Names(), ", ")+" or a program's path")
	command.Flags().BoolVar(&headless, "headless", false, "open the browser without a window")
	return command
}

func fetchTrust(ctx context.Context, address string) (trust proxy.Trust, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+proxy.TrustPath, nil)
	if err != nil {
		return trust, err
	}
	response, err := new(http.Transport).RoundTrip(request) // straight there, as the browser will go
	if err != nil {
		return trust, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if reason, ok := strings.CutPrefix(string(text), "reprise: "); ok {
		return trust, fmt.Errorf("it says: %s", strings.TrimSpace(reason))
	}
	// Both go into the browser's settings, so they must be what they claim.
	if err == nil && json.Unmarshal(text, &trust) == nil {
		_, certificateErr := x509.ParseCertificate(trust.Certificate)
		if pin, pinErr := base64.StdEncoding.Strict().DecodeString(trust.LeafPin); certificateErr == nil && pinErr == nil && len(pin) == sha256.Size {
			return trust, nil
		}
	}
	return trust, cmp.Or(err, errors.New("it does not answer as reprise does"))
}

func openRemote(ctx context.Context, t *terminal, args []string, name string, headless bool) error {
	var urls []string
	for _, text := range args {
		readings, err := parseURL(text)
		if err != nil {
			return err
		}
		urls = append(urls, readings[0])
	}
	address := rewrite.SplitURL(urls[0]).Authority
	if strings.HasSuffix(strings.TrimSuffix(address, "]"), rewrite.SplitURL(urls[0]).Host()) {
		address += ":" + map[bool]string{true: "80", false: "8080"}[strings.HasSuffix(args[0], ":80")]
	}
	program, err := findVisible(name, headless)
	if err != nil {
		return err
	}
	trust, err := fetchTrust(ctx, address)
	if err != nil {
		return failed(fmt.Errorf("cannot reach a reprise at %s: %w", address, err), "check the address with whoever runs the archive")
	}
	if urls = append(urls[1:], "http://"+address+proxy.ConsoleFolder+"?badge"); headless {
		urls = urls[:1]
	}
	opened, err := program.Launch(ctx, browser.Options{Proxy: &url.URL{Scheme: "http", Host: address}, Trust: trust, URLs: urls, Headless: headless})
	if err != nil {
		return err
	}
	t.say("Opened %s on %s. Whoever runs that archive sees all that this window does.\nClose the browser, or press Ctrl-C, to stop.", program.Name, address)
	select {
	case <-ctx.Done():
		return opened.Close()
	case <-opened.Exited():
		return errors.Join(opened.Err(), opened.Close())
	}
}
