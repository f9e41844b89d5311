package browser

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

var firefoxPreferences = map[string]any{
	// Nothing may go round the proxy: not loopback, name lookups, QUIC or WebRTC.
	"network.proxy.type":                      1,
	"network.proxy.allow_hijacking_localhost": true,
	"network.proxy.no_proxies_on":             "",
	"network.proxy.allow_bypass":              false,
	"network.proxy.failover_direct":           false,
	"network.dns.disablePrefetch":             true,
	"network.dns.disablePrefetchFromHTTPS":    true,
	"network.trr.mode":                        5,
	"network.http.http3.enable":               false,
	"network.http.speculative-parallel-limit": 0,
	"network.predictor.enabled":               false,
	"media.peerconnection.ice.proxy_only":     true,

	"dom.security.https_first":                   false,
	"network.captive-portal-service.enabled":     false,
	"network.connectivity-service.enabled":       false,
	"app.update.auto":                            false,
	"app.normandy.enabled":                       false,
	"browser.aboutwelcome.enabled":               false,
	"browser.preonboarding.enabled":              false,
	"termsofuse.bypassNotification":              true,
	"browser.newtabpage.enabled":                 false,
	"browser.newtab.preload":                     false,
	"browser.region.update.enabled":              false,
	"browser.safebrowsing.malware.enabled":       false,
	"browser.safebrowsing.phishing.enabled":      false,
	"browser.safebrowsing.downloads.enabled":     false,
	"browser.search.suggest.enabled":             false,
	"browser.shell.checkDefaultBrowser":          false,
	"browser.startup.homepage_override.mstone":   "ignore",
	"browser.startup.couldRestoreSession.count":  -1,
	"browser.topsites.contile.enabled":           false,
	"browser.translations.automaticallyPopup":    false,
	"datareporting.healthreport.uploadEnabled":   false,
	"datareporting.policy.dataSubmissionEnabled": false,
	"dom.push.connection.enabled":                false,
	"extensions.getAddons.cache.enabled":         false,
	"extensions.systemAddon.update.enabled":      false,
	"extensions.update.enabled":                  false,
	"media.gmp-manager.updateEnabled":            false,
	"security.OCSP.enabled":                      0,
	"security.certerrors.mitm.priming.enabled":   false,
	"signon.rememberSignons":                     false,
	"toolkit.telemetry.reportingpolicy.firstRun": false,
	"browser.sessionstore.resume_from_crash":     false,
	"remote.prefs.recommended":                   false,
	"marionette.port":                            0,
}

const addCertificate = `Cc["@mozilla.org/security/x509certdb;1"].getService(Ci.nsIX509CertDB).addCertFromBase64(arguments[0], "C,,")`

func prepareFirefox(ctx context.Context, program Program, profile string, options Options) ([]string, error) {
	var preferences strings.Builder
	set := func(name string, value any) { fmt.Fprintf(&preferences, "user_pref(%q, %#v);\n", name, value) }
	for name, value := range firefoxPreferences {
		set(name, value)
	}
	port, _ := strconv.Atoi(options.Proxy.Port())
	for _, scheme := range []string{"http", "ssl"} {
		set("network.proxy."+scheme, options.Proxy.Hostname())
		set("network.proxy."+scheme+"_port", port)
	}
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(preferences.String()), 0o600); err != nil {
		return nil, err
	}
	args := []string{"--no-remote", "--profile", profile}
	// Firefox has no flag to trust a certificate. A short hidden run adds it to the
	// profile, so that the run which the user sees is open to no remote control.
	certificate := base64.StdEncoding.EncodeToString(options.Trust.Certificate)
	if err := runPrivileged(ctx, program, profile, args, addCertificate, certificate); err != nil {
		return nil, fmt.Errorf("adding the certificate to its profile: %w", err)
	}
	if options.Headless {
		args = append(args, "--headless")
	}
	return args, nil
}
