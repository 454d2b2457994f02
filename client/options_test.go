package client_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/shoal/shoal/client"
)

func TestALevelParsesFromItsText(t *testing.T) {
	for text, want := range map[string]client.Level{"any": client.Any, "ONE": client.One, "Quorum": client.Quorum, "all": client.All} {
		var got client.Level
		err := got.UnmarshalText([]byte(text))
		if back, _ := got.MarshalText(); err != nil || got != want || string(back) != strings.ToLower(text) {
			t.Errorf("%q parses as %s, %v", text, back, err)
		}
	}
	kept := client.All
	if err := kept.UnmarshalText([]byte("most")); !errors.Is(err, client.ErrInvalid) || kept != client.All {
		t.Errorf("an unknown level gave %v, %v", kept, err)
	}
}

func TestAnOptionFitsOnlyTheCallsThatItTunes(t *testing.T) {
	for i, test := range []struct {
		option        client.Option
		reads, writes bool
	}{
		{client.All, true, true},
		{client.Sloppy, true, true},
		{client.R(1), true, false},
		{client.W(1), false, true},
		{client.NoSync, false, true},
		{client.TTL(0), false, true},
	} {
		_, reads := test.option.(client.ReadOption)
		if _, writes := test.option.(client.WriteOption); reads != test.reads || writes != test.writes {
			t.Errorf("option %d fits reads: %t, writes: %t", i, reads, writes)
		}
	}
}
