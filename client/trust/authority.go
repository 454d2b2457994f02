package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"time"
)

// A Role is what a certificate's bearer is.
type Role string

// The roles. Either takes the key to make; only a node may call other nodes.
const (
	Nobody   Role = ""
	Operator Role = "operator"
	Node     Role = "node"
)

// Every certificate is valid at any time that a clock may show. The end is the
// one that RFC 5280 gives to a certificate that does not expire.
var (
	always  = time.Unix(0, 0)
	forever = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

const authorityName = "Shoal authority "

// authority describes k's authority, as the subject or the issuer of a certificate.
func (k *key) authority() *x509.Certificate {
	p := k.pin()
	sum := sha256.Sum256(p[:])
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: authorityName + p.id()}, SubjectKeyId: sum[:20], PublicKey: p.public(),
		NotBefore: always, NotAfter: forever,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

// endorse returns the certificate of other's authority, signed by k's. It is
// the same every time: with no source of randomness, ECDSA follows RFC 6979.
func (k *key) endorse(other *key) *x509.Certificate {
	subject := other.authority()
	subject.SerialNumber = new(big.Int).SetBytes(subject.SubjectKeyId[:16])
	der, err := x509.CreateCertificate(nil, subject, k.authority(), subject.PublicKey, k.signer())
	if err == nil {
		subject, err = x509.ParseCertificate(der)
	}
	if err != nil {
		panic(err) // nothing in it comes from outside
	}
	return subject
}

// Authorities returns the certificates of the accepted keys' authorities, as PEM.
func (k *Keys) Authorities() []byte {
	return slices.Concat(each(k, func(k *key) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: k.endorse(k).Raw})
	})...)
}

// Issue returns a new certificate, valid for the given DNS names and IP
// addresses. Its chain leads to every authority that the key file knows of.
func (k *Keys) Issue(role Role, hosts ...string) (tls.Certificate, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Shoal " + string(role), OrganizationalUnit: []string{string(role)}},
		NotBefore: always, NotAfter: forever, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if role == Node {
		leaf.ExtKeyUsage = append(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip, err := netip.ParseAddr(host); err == nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip.AsSlice())
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, k.current.authority(), private.Public(), k.current.signer())
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("cannot make a certificate for %q: %w", hosts, err)
	}
	// OpenSSL follows the first issuer that fits and never turns back, so the
	// way to the older authorities comes before the way to the next.
	chain := [][]byte{der}
	if k.previous != nil {
		chain = append(chain, k.previous.endorse(k.current).Raw)
	}
	for _, e := range slices.Backward(k.endorsements) {
		chain = append(chain, e.Raw)
	}
	if k.next != nil {
		chain = append(chain, k.next.endorse(k.current).Raw)
	}
	return tls.Certificate{Certificate: chain, PrivateKey: private}, nil
}

func (p pin) signed(c *x509.Certificate) bool {
	public, digest := p.public(), sha256.Sum256(c.RawTBSCertificate)
	return public != nil && c.SignatureAlgorithm == x509.ECDSAWithSHA256 && ecdsa.VerifyASN1(public, digest[:], c.Signature)
}

// roleOf returns the role that one of the authorities gave to leaf.
func roleOf(leaf *x509.Certificate, authorities []pin) Role {
	units := leaf.Subject.OrganizationalUnit
	if len(units) != 1 || !slices.ContainsFunc(authorities, func(p pin) bool { return p.signed(leaf) }) {
		return Nobody
	}
	return Role(units[0])
}

// isNode reports whether chain, as Issue orders it, is that of a node under one
// of the authorities, or under one that they endorsed.
func isNode(chain []*x509.Certificate, authorities []pin) bool {
	if len(chain) == 0 || len(chain) > maxEndorsements+2 {
		return false
	}
	if roleOf(chain[0], authorities) == Node {
		return true
	}
	authorities = slices.Clone(authorities)
	for _, c := range slices.Backward(chain[1:]) {
		if c.IsCA && slices.ContainsFunc(authorities, func(p pin) bool { return p.signed(c) }) {
			authorities = append(authorities, pinOf(c.PublicKey))
		}
	}
	return roleOf(chain[0], authorities) == Node
}
