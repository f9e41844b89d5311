package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/smallstep/truststore"
	"github.com/spf13/cobra"
)

func caCommand(t *terminal) *cobra.Command {
	var asJSON, asPEM bool
	command := &cobra.Command{
		Use:   "ca",
		Short: "Show the certificate that clients must trust, and how to trust it",
		Long: `reprise answers HTTPS with certificates from an authority that it makes for this
installation, in $REPRISE_HOME. A browser that reprise opens trusts it already.`,
		Example: `  reprise ca
  reprise ca --pem > reprise.pem
  reprise ca install`,
		Args: takes(0),
		RunE: running(func(context.Context, []string) error { return showAuthority(t, asJSON, asPEM) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(&asPEM, "pem", false, "print the certificate itself")
	command.MarkFlagsMutuallyExclusive("json", "pem")
	command.AddCommand(
		trustCommand(t, "install", "Add the certificate to this computer's trust stores", truststore.InstallFile,
			"The certificate is trusted. Restart your browser. To undo this, run: reprise ca remove"),
		trustCommand(t, "remove", "Take the certificate out of this computer's trust stores", truststore.UninstallFile,
			"The certificate is no longer trusted."),
	)
	return command
}

func showAuthority(t *terminal, asJSON, asPEM bool) error {
	authority, err := loadAuthority()
	if err != nil {
		return err
	}
	fingerprint := authority.Fingerprint()
	name, expires := authority.Certificate.Subject.CommonName, authority.Certificate.NotAfter
	switch {
	case asPEM:
		_, err := t.out.Write(authority.PEM())
		return err
	case asJSON:
		return t.printJSON(map[string]any{"ca": authority.Path, "name": name, "sha256": fingerprint, "expires": expires})
	}
	t.print(`Certificate: %s
Name:        %s
SHA-256:     %s
Expires:     %s

A browser that reprise opens trusts it already. For other clients:

  This computer   reprise ca install
  Firefox         Settings > Privacy & Security > Certificates > Authorities > Import
  Chrome, Edge    chrome://certificate-manager > Custom > Trusted certificates > Import
  curl            curl --cacert %[5]s
  Node.js         NODE_EXTRA_CA_CERTS=%[5]s
  Python, Go      SSL_CERT_FILE=%[5]s

Never share the key in the same folder. With it, anyone can pose as any site to
the clients that trust this certificate.`, authority.Path, name, fingerprint, expires.Format(time.DateOnly), shellWord(authority.Path))
	return nil
}

func trustCommand(t *terminal, name, short string, change func(string, ...truststore.Option) error, done string) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		Long:  short + ".\nIt may ask for an administrator's password. Firefox, and Chrome on Linux, need NSS's certutil.",
		Args:  takes(0),
		RunE: running(func(context.Context, []string) error {
			authority, err := loadAuthority()
			if err != nil {
				return err
			}
			if err := change(authority.Path, truststore.WithFirefox(), truststore.WithPrefix("reprise CA ")); err != nil {
				return failed(fmt.Errorf("cannot %s the certificate: %w", name, err), "to see how to do it by hand, run: reprise ca")
			}
			t.say("%s", done)
			return nil
		}),
	}
}
