package trust

import (
	"encoding/base32"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"regexp"
	"strings"
)

// A form is how one kind of secret is written: a prefix, then its bytes and
// their checksum in base32. That is one word to a terminal, a URL and a shell.
type form struct {
	prefix string
	bytes  int
}

var (
	keyForm   = form{"shoal_key_", keyBytes}
	tokenForm = form{"shoal_token_", tokenSecretBytes + pinBytes}

	letters = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
	secrets = regexp.MustCompile(`(?i)(shoal_(?:key|token)_)[a-z2-7]{16,}`)

	errDamaged = errors.New("it is cut short or mistyped")
)

func (f form) marks(text string) bool { return strings.HasPrefix(strings.ToLower(text), f.prefix) }

func (f form) encode(b []byte) string {
	return f.prefix + letters.EncodeToString(binary.BigEndian.AppendUint32(b[:f.bytes:f.bytes], crc32.ChecksumIEEE(b[:f.bytes])))
}

func (f form) decode(text string) ([]byte, error) {
	if !f.marks(text) {
		return nil, errors.New("it does not start with " + f.prefix)
	}
	if len(text) != len(f.prefix)+letters.EncodedLen(f.bytes+crc32.Size) {
		return nil, errDamaged
	}
	text = strings.ToLower(text)
	b, err := letters.DecodeString(text[len(f.prefix):])
	if err != nil || len(b) < f.bytes || f.encode(b) != text {
		return nil, errDamaged
	}
	return b[:f.bytes], nil
}

// Redact returns text without the keys and tokens in it. A message that quotes
// its input needs that, since a secret may be typed where a name belongs.
func Redact(text string) string { return secrets.ReplaceAllString(text, "${1}...") }
