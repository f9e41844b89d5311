// Package ca is the certificate authority with which the proxy answers HTTPS.
// Each installation makes its own, and nothing trusts it unless asked to.
package ca

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	certificateName = "ca.pem"
	keyName         = "ca-key.pem"

	day          = 24 * time.Hour
	rootLifetime = 3650 * day
	leafLifetime = 30 * day
	maxLeaves    = 2048
)

// An Authority signs a certificate for any host. It is safe for concurrent use.
type Authority struct {
	// Certificate is the one that clients must trust.
	Certificate *x509.Certificate
	// Path is the file that holds Certificate. It is empty for an Authority made by [New].
	Path string

	key     any
	leafKey *ecdsa.PrivateKey
	leaves  *lru.Cache[string, leaf]
}

type leaf struct {
	certificate *tls.Certificate
	renewAt     time.Time
}

// Home returns the folder of this installation's authority: $REPRISE_HOME, or
// "reprise" in the user's configuration folder.
func Home() (string, error) {
	if home := os.Getenv("REPRISE_HOME"); home != "" {
		return filepath.Abs(home)
	}
	config, err := os.UserConfigDir()
	return filepath.Join(config, "reprise"), err
}

// New returns an authority that lives only in memory.
func New() (*Authority, error) {
	certificate, key, err := generate()
	if err != nil {
		return nil, err
	}
	return parse(certificate, key)
}

// Load returns the authority in dir, and makes one there the first time.
func Load(dir string) (*Authority, error) {
	path, keyPath := filepath.Join(dir, certificateName), filepath.Join(dir, keyName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(dir, path, keyPath); err != nil {
			return nil, err
		}
	}
	certificate, certificateErr := os.ReadFile(path)
	key, keyErr := os.ReadFile(keyPath)
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return nil, err
	}
	a, err := parse(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	a.Path = path
	return a, nil
}

// create writes the certificate last, so that one is never found without its key.
func create(dir, path, keyPath string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "ca.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return nil // another process came first
	}
	certificate, key, err := generate()
	if err != nil {
		return err
	}
	if err := writeWhole(keyPath, key, 0o600); err != nil {
		return err
	}
	return writeWhole(path, certificate, 0o644)
}

func writeWhole(path string, data []byte, mode fs.FileMode) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

func generate() (certificatePEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		// Browsers confuse authorities that share a name.
		Subject:               pkix.Name{CommonName: "reprise CA " + rand.Text()[:8], Organization: []string{"reprise"}},
		NotBefore:             time.Now().Add(-day),
		NotAfter:              time.Now().Add(rootLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	certificate, signErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return encodeCertificate(certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), cmp.Or(signErr, keyErr)
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func parse(certificatePEM, keyPEM []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	if err != nil {
		return nil, err
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		return nil, errors.New("the certificate has expired")
	}
	leafKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	leaves, _ := lru.New[string, leaf](maxLeaves) // fails only for a size below 1
	return &Authority{Certificate: pair.Leaf, key: pair.PrivateKey, leafKey: leafKey, leaves: leaves}, err
}

// PEM returns the certificate that clients must trust.
func (a *Authority) PEM() []byte { return encodeCertificate(a.Certificate.Raw) }

// Pool returns a pool that trusts only this authority.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.Certificate)
	return pool
}

// Fingerprint returns the certificate's SHA-256, as browsers show it.
func (a *Authority) Fingerprint() string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(a.Certificate.Raw)), " ", ":")
}

// LeafPin returns the base64 SHA-256 of the public key in every leaf of this
// run. Chromium can be told to accept just that key.
func (a *Authority) LeafPin() string {
	public, _ := x509.MarshalPKIXPublicKey(a.leafKey.Public()) // any P-256 key can be marshalled
	sum := sha256.Sum256(public)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Leaf returns a certificate for a host name or IP address.
func (a *Authority) Leaf(host string) (*tls.Certificate, error) {
	now := time.Now()
	if cached, ok := a.leaves.Get(host); ok && now.Before(cached.renewAt) {
		return cached.certificate, nil
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"reprise"}},
		NotBefore:   now.Add(-day),
		NotAfter:    now.Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate for %q: %w", host, err)
	}
	certificate := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	a.leaves.Add(host, leaf{certificate, now.Add(leafLifetime / 2)})
	return certificate, nil
}
