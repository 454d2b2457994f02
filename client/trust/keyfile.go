package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A key file is words, each a key or an endorsement, with comments from # to the
// end of the line. A label and a colon come before all but the key in use.
const (
	nextLabel        = "next:"
	previousLabel    = "previous:"
	endorsementLabel = "endorsement:"

	maxKeyFileBytes = 64 << 10
)

// Encode returns the key file that holds k.
func (k *Keys) Encode() []byte {
	b := fmt.Appendf(nil, "# The key of a Shoal cluster. Whoever can read this file controls the cluster.\n%s\n", k.current.text())
	if k.next != nil {
		b = fmt.Appendln(b, nextLabel, k.next.text())
	}
	if k.previous != nil {
		b = fmt.Appendln(b, previousLabel, k.previous.text())
	}
	for _, e := range k.endorsements {
		b = fmt.Appendln(b, endorsementLabel, base64.StdEncoding.EncodeToString(e.Raw))
	}
	return b
}

// ReadKeys reads the key file at path.
func ReadKeys(path string) (*Keys, error) {
	if Redact(path) != path {
		return nil, errors.New("a secret was given in place of the key file's path")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the key file: %w", err)
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, maxKeyFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the key file: %w", err)
	}
	k, err := ParseKeys(b)
	if err != nil {
		return nil, fmt.Errorf("the key file %s: %w", path, err)
	}
	return k, nil
}

// ParseKeys reads what Encode wrote, however it has been spaced since.
func ParseKeys(file []byte) (*Keys, error) {
	if len(file) > maxKeyFileBytes {
		return nil, errors.New(`it is too large to be one that "shoal keygen" made`)
	}
	file, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), file)
	if err != nil {
		return nil, err
	}
	k, label := new(Keys), ""
	lines := bytes.Split(file, []byte("\n"))
	for i, line := range lines {
		// A carriage return ends a comment too.
		for part := range strings.SplitSeq(string(line), "\r") {
			part, _, _ = strings.Cut(part, "#")
			for word := range strings.FieldsSeq(part) {
				if lower := strings.ToLower(word); label == "" && slices.Contains([]string{nextLabel, previousLabel, endorsementLabel}, lower) {
					label = lower
					continue
				}
				if err := k.take(label, word); err != nil {
					return nil, fmt.Errorf("line %d: %w", i+1, err)
				}
				label = ""
			}
		}
	}
	switch {
	case label != "":
		return nil, fmt.Errorf("nothing follows %q; the file is cut short", label)
	case k.current == nil:
		return nil, errors.New(`it holds no key to use; make one with "shoal keygen"`)
	}
	return k, nil
}

func (k *Keys) take(label, word string) error {
	if label == endorsementLabel {
		return k.takeEndorsement(word)
	}
	if tokenForm.marks(word) {
		return errors.New("this is a token, not a key; give it with --token")
	}
	secret, err := keyForm.decode(word)
	if err != nil {
		return fmt.Errorf(`this is not a key from "shoal keygen": %w`, err)
	}
	slot := map[string]**key{"": &k.current, nextLabel: &k.next, previousLabel: &k.previous}[label]
	if *slot != nil || label != "" && (k.next != nil || k.previous != nil) {
		return errors.New(`this is one key too many; to change keys, start with "shoal keygen --add"`)
	}
	*slot = &key{new(string(secret))}
	return nil
}

func (k *Keys) takeEndorsement(word string) error {
	if len(k.endorsements) == maxEndorsements {
		return fmt.Errorf("there are more than %d endorsements; delete the first ones", maxEndorsements)
	}
	// The parsers' own errors may quote the word, which may be a misplaced key.
	damaged := fmt.Errorf("this is not an endorsement: %w", errDamaged)
	der, err := base64.StdEncoding.DecodeString(word)
	if err != nil {
		return damaged
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return damaged
	}
	k.endorsements = append(k.endorsements, cert)
	return nil
}
