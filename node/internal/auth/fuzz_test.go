package auth

import (
	"strings"
	"testing"

	"github.com/shoal/shoal/node/internal/grant"
)

// Each process has its own key, so an input is an edit to a good credential.
func FuzzAnEditedCredentialOpensNothing(f *testing.F) {
	r := newRig()
	header := r.create(grant.Grant{Rights: grant.Admin})
	pass, failure := r.Admit(f.Context(), header)
	if failure != nil {
		f.Fatal(failure)
	}
	session := r.Session(pass)
	f.Add(uint8(0), uint8(0), "")
	f.Add(uint8(0), uint8(255), "a.1.b")
	f.Add(uint8(65), uint8(1), "9")
	f.Fuzz(func(t *testing.T, at, cut uint8, text string) {
		edit := func(s string) string {
			from := min(int(at), len(s))
			return s[:from] + text + s[min(from+int(cut), len(s)):]
		}
		if _, f := r.Resume(t.Context(), edit(session)); (f == nil) != (edit(session) == session) {
			t.Errorf("the session %q became %q, and got %v", session, edit(session), f)
		}
		token := strings.TrimPrefix(header, "Bearer ")
		if _, f := r.Admit(t.Context(), edit(header)); f == nil && !strings.Contains(strings.ToLower(edit(header)), strings.ToLower(token)) {
			t.Errorf("%q became %q, and was let in", header, edit(header))
		}
	})
}
