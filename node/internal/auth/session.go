package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// SessionLifetime is the longest that a browser stays signed in.
const SessionLifetime = 12 * time.Hour

// Session returns a stand-in for the token of a pass from Admit, for a browser
// to keep. It is the token's hash and an end, signed under the cluster's key. So
// every member takes it, none stores it, and it does not give the token away.
func (g *Guard) Session(p Pass) string {
	return g.signed(fmt.Sprint(p.hash, ".", p.member.NowMs()+SessionLifetime.Milliseconds()))
}

func (g *Guard) signed(claim string) string {
	mac := hmac.New(sha256.New, g.keys.Sessions())
	mac.Write([]byte(claim))
	return claim + "." + hex.EncodeToString(mac.Sum(nil))
}

// Resume returns the pass for what Session returned.
func (g *Guard) Resume(ctx context.Context, session string) (Pass, *wire.Failure) {
	m := g.member.Load()
	if m == nil {
		return Pass{}, wire.Blank()
	}
	hash, rest, _ := strings.Cut(session, ".")
	end, _, _ := strings.Cut(rest, ".")
	if endMs, _ := strconv.ParseInt(end, 10, 64); !hmac.Equal([]byte(session), []byte(g.signed(hash+"."+end))) || m.NowMs() >= endMs {
		g.invalid.Add(1)
		return Pass{}, wire.Unknown("the session has ended; sign in again")
	}
	return g.passFor(ctx, hash)
}
