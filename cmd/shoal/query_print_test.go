package main

import "testing"

func TestNoCellOfACSVStartsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", "＝1": "'＝1",
		" =1": " '=1", "\t=1": "\t'=1", "\r=1": "\r'=1", "\x00=1": "\x00'=1",
		"a;=1": "a;'=1", "a;\"=1": "a;\"'=1", "a\n-1": "a\n'-1",
		"a=1": "a=1", "a - b": "a - b", "ann@example.com": "ann@example.com", "": "",
	} {
		if got := defuse(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
