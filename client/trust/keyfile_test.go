package trust

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rotation returns k after each step of the given number of rotations.
func rotation(k *Keys, rotations int) []*Keys {
	steps := []*Keys{k}
	for range rotations {
		for _, step := range []func(*Keys) (*Keys, error){(*Keys).Add, (*Keys).Use, (*Keys).Remove} {
			k = must(ParseKeys(must(step(k)).Encode()))
			steps = append(steps, k)
		}
	}
	return steps
}

// A change to these would lock every cluster out of its own key file.
func TestWhatIsDerivedFromAKeyNeverChanges(t *testing.T) {
	k := must(ParseKeys([]byte(keyForm.encode(make([]byte, keyBytes)))))
	got := fmt.Sprintf("%s %x", k.IDs()[0], k.Gossip()[0])
	if want := "f8773883 2df66be79c4179d7ff3b6f7713738100a5de519901d1a57202962a3b96064c28"; got != want {
		t.Errorf("the id and the gossip key are\n%s, want\n%s", got, want)
	}
}

func TestAKeyFileIsReadHoweverItWasSaved(t *testing.T) {
	k := rotation(NewKeys(), 2)[4]
	file := string(k.Encode())
	_, bare, _ := strings.Cut(file, "\n")
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(file, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(file, "\n", "\r"),
		"BOM":              "\ufeff" + bare,
		"UTF-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)),
		"no final newline": strings.TrimSpace(file),
		"indented":         strings.ReplaceAll(file, "\n", " \t\n\n\u00a0 "),
		"on one line":      strings.ReplaceAll(bare, "\n", " "),
		"with notes":       strings.ReplaceAll(file, "\n", " # caf\xe9\n"),
	} {
		if got, err := ParseKeys([]byte(text)); err != nil || string(got.Encode()) != file {
			t.Errorf("%s: misread, or %v", name, err)
		}
	}
}

func TestABadKeyFileIsExplainedWithoutQuotingIt(t *testing.T) {
	k := NewKeys()
	key := k.current.text()
	for text, want := range map[string]string{
		"":                         "holds no key",
		"# nothing\nnext: " + key:  "holds no key",
		"\n" + key[:len(key)-1]:    "line 2: this is not a key",
		key[:30] + "\n" + key[30:]: "cut short or mistyped",
		"hunter2hunter2":           "does not start with shoal_key_",
		k.NewToken().Reveal():      "a token, not a key",
		key + "\n" + key:           "one key too many",
		key + " next: " + key + " previous: " + key: "one key too many",
		key + "\nnext:":                            "cut short",
		key + "\nendorsement: " + key:              "not an endorsement",
		key + strings.Repeat(" ", maxKeyFileBytes): "too large",
	} {
		_, err := ParseKeys([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key[12:24]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
	if _, err := ReadKeys(key); err == nil || strings.Contains(err.Error(), key[12:24]) {
		t.Errorf("a key in place of a path gave %v", err)
	}
}

func TestEveryMistypedLetterIsCaught(t *testing.T) {
	k := NewKeys()
	for text, parse := range map[string]func(string) error{
		k.current.text():      func(s string) error { _, err := ParseKeys([]byte(s)); return err },
		k.NewToken().Reveal(): func(s string) error { _, err := ParseToken(s); return err },
	} {
		if err := parse(" " + strings.ToUpper(text) + "\r\n"); err != nil {
			t.Fatal(err)
		}
		for i := range text {
			for _, letter := range "abz27_" {
				if wrong := text[:i] + string(letter) + text[i+1:]; wrong != text && parse(wrong) == nil {
					t.Fatalf("%q at %d passed", letter, i)
				}
			}
		}
	}
}

func TestRotationStepsGoInOrderOnly(t *testing.T) {
	for at, k := range rotation(NewKeys(), 1) {
		for i, step := range []func() (*Keys, error){k.Add, k.Use, k.Remove} {
			if _, err := step(); (err == nil) != (i == at%3) {
				t.Errorf("after %d steps, step %d gave %v", at, i, err)
			}
		}
	}
}

func TestSecretsAreNotFormatted(t *testing.T) {
	k := NewKeys()
	token := k.NewToken()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%q"} {
		text := fmt.Sprintf(strings.Repeat(verb, 6), k, *k, *k.current, token, &token, token.Caller())
		for _, secret := range []string{*k.current.secret, token.Reveal()} {
			if strings.Contains(text, strings.Trim(fmt.Sprintf(verb, secret), `"`)) {
				t.Errorf("%s shows a secret", verb)
			}
		}
	}
	if got := Redact("a " + token.Reveal() + `, "` + k.current.text() + `" shoal_key_file`); got != `a shoal_token_..., "shoal_key_..." shoal_key_file` {
		t.Errorf("redacted to %s", got)
	}
}

func FuzzParseKeys(f *testing.F) {
	for _, k := range rotation(NewKeys(), 1) {
		f.Add(k.Encode())
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		k, err := ParseKeys(file)
		if err != nil {
			if Redact(err.Error()) != err.Error() {
				t.Fatal("the error holds a secret")
			}
			return
		}
		if again := must(ParseKeys(k.Encode())); !bytes.Equal(again.Encode(), k.Encode()) || !slices.EqualFunc(again.Gossip(), k.Gossip(), bytes.Equal) {
			t.Fatal("the keys changed on their way through a file")
		}
	})
}

func FuzzParseToken(f *testing.F) {
	f.Add(NewKeys().NewToken().Reveal())
	f.Add(tokenForm.encode(make([]byte, tokenForm.bytes)))
	f.Add("shoal_\u212aey_" + strings.Repeat("\u212a", 20))
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseToken(text)
		if err != nil {
			if Redact(err.Error()) != err.Error() {
				t.Fatal("the error holds a secret")
			}
			return
		}
		if !strings.EqualFold(token.Reveal(), strings.TrimSpace(text)) || token.pin.public() == nil {
			t.Fatalf("%q was taken for %q", text, token.Reveal())
		}
	})
}
