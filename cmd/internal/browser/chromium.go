package browser

import (
	"context"
	"os"
	"path/filepath"
)

const chromiumPreferences = `{
  "webrtc": {"ip_handling_policy": "disable_non_proxied_udp"},
  "net": {"network_prediction_options": 2},
  "search": {"suggest_enabled": false},
  "safebrowsing": {"enabled": false},
  "translate": {"enabled": false},
  "signin": {"allowed_on_next_startup": false},
  "alternate_error_pages": {"enabled": false},
  "autofill": {"profile_enabled": false, "credit_card_enabled": false},
  "credentials_enable_service": false,
  "https_first_balanced_mode_enabled": false
}`

func prepareChromium(_ context.Context, _ Program, profile string, options Options) ([]string, error) {
	args := []string{
		"--user-data-dir=" + profile,
		"--proxy-server=" + options.Proxy.Host,
		"--ignore-certificate-errors-spki-list=" + options.Trust.LeafPin,
		"--test-type", // hides the warning about the flag above

		// Nothing may go round the proxy: not loopback, name lookups, QUIC or WebRTC.
		"--proxy-bypass-list=<-loopback>",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE " + options.Proxy.Hostname(),
		"--disable-quic",
		"--webrtc-ip-handling-policy=disable_non_proxied_udp",

		"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen",
		"--disable-background-networking", "--disable-component-update", "--disable-default-apps", "--disable-sync",
		"--disable-domain-reliability", "--disable-breakpad", "--disable-client-side-phishing-detection", "--no-pings",
		"--disable-features=HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,OptimizationHints,MediaRouter,Translate," +
			"AutofillServerCommunication,NetworkTimeServiceQuerying,PreconnectToSearch,AimServerEligibilityEnabled",
		"--password-store=basic", "--use-mock-keychain",
	}
	if options.Headless {
		args = append(args, "--headless", "--window-size=1280,900")
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	folder := filepath.Join(profile, "Default")
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	return args, os.WriteFile(filepath.Join(folder, "Preferences"), []byte(chromiumPreferences), 0o600)
}
