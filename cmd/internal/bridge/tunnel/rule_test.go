package tunnel

import (
	"reflect"
	"strings"
	"testing"
)

func mustRules(t testing.TB, texts ...string) (rules []Rule) {
	t.Helper()
	for _, text := range texts {
		rule, err := ParseRule(text)
		if err != nil {
			t.Fatal(err)
		}
		rules = append(rules, rule)
	}
	return rules
}

func TestRuleIsReadAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]string{
		"channel=0,prefix=0401":           "channel=0,prefix=0401",
		"prefix = 0x04 AB , channel = 2":  "channel=2,prefix=04ab",
		"prefix=01,offset=4,size=100-200": "prefix=01,offset=4,size=100-200",
		"size=64":                         "size=64",
		"size=-64":                        "size=0-64",
		"size=0-":                         "size=0-",
		"channel=1,size=9-,codec=zstd":    "channel=1,size=9-,codec=zstd",
		"size=1-,plugin=p,plugin-arg=--a=b,plugin-arg=c": "size=1-,plugin=p,plugin-arg=--a=b,plugin-arg=c",
	} {
		if got := mustRules(t, text)[0].String(); got != want {
			t.Errorf("%q reads as %q, want %q", text, got, want)
		}
	}
}

func TestBadRuleNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "not KEY=VALUE",
		"channel":                     "not KEY=VALUE",
		"chanel=0":                    `no key "chanel"`,
		"channel=255":                 "from 0 to 254",
		"channel=0,channel=1":         "twice",
		"prefix=401":                  "hexadecimal",
		"prefix=0x":                   "hexadecimal",
		"size=9-3":                    "from 9 to",
		"size=-":                      "not a number",
		"channel=0,offset=2":          "needs a prefix",
		"codec=zstd":                  "needs a channel",
		"size=1,codec=lz":             `no codec "lz"`,
		"size=1,codec=raw,plugin=p":   "both",
		"size=1,plugin-arg=a":         "needs a plugin",
		"prefix=0102,offset=3,size=4": "no message of at most 4",
	} {
		if _, err := ParseRule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want an error with %q", text, err, want)
		}
	}
}

func TestRuleNeedsEveryCondition(t *testing.T) {
	rule := mustRules(t, "channel=1,prefix=6162,offset=2,size=4-5")[0]
	for data, want := range map[string]bool{"..ab": true, "..ab.": true, "..ab..": false, "ab..": false, "..a": false, "": false} {
		if got := rule.Matches(Message{Channel: 1, Data: []byte(data)}); got != want {
			t.Errorf("%q matches: %v", data, got)
		}
	}
	if rule.Matches(Message{Data: []byte("..ab")}) {
		t.Error("another channel matches")
	}
}

func FuzzRuleSurvivesItsString(f *testing.F) {
	f.Add("channel=0,prefix=0401,offset=1,size=3-9,plugin=a,plugin-arg=b")
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := ParseRule(text)
		if err != nil {
			return
		}
		if again, err := ParseRule(rule.String()); err != nil || !reflect.DeepEqual(again, rule) {
			t.Errorf("%q prints as %q, which reads as %+v, %v", text, rule, again, err)
		}
	})
}
