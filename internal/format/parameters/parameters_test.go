package parameters

import (
	"errors"
	"net/url"
	"slices"
	"testing"
)

func TestWhichKeysCouldBeTakenForOne(t *testing.T) {
	for _, c := range []struct {
		checked          string
		related, ignored []string
	}{
		{"team_id", []string{"teamId", "team-id", "team.id", "team id", "team[id", "team.id[]"}, []string{"team", "id", "team_ids", "_team_id"}},
		{"_id", []string{".id", "[_id]", " _ID"}, []string{"id", "$id"}},
		{"match[]", []string{"match", "match[0]"}, []string{"matches[]"}},
		{"mv.from", []string{"mv", "mv[from]", "mv_from"}, []string{"mv.to", "cp.from", "from"}},
	} {
		for _, key := range slices.Concat(c.related, c.ignored) {
			list, err := Parse(url.QueryEscape(key)+"=x", 1)
			if err == nil {
				_, err = list.Values(c.checked, false)
			}
			if errors.Is(err, ErrRespelt) != slices.Contains(c.related, key) {
				t.Errorf("%q beside %q: got %v", key, c.checked, err)
			}
		}
	}
}

func FuzzValuesAreWhatGoReads(f *testing.F) {
	f.Add("a%5Bb%5D=c+d&&a[e]=%C3%A9&f", "a[b]")
	f.Fuzz(func(t *testing.T, text, key string) {
		for range Under(key, text) {
			continue
		}
		if want, err := url.QueryUnescape(text); err == nil && Unescape(text) != want {
			t.Fatalf("got %q, want %q", Unescape(text), want)
		}
		list, err := Parse(text, 1000)
		if err != nil {
			return
		}
		want, theirErr := url.ParseQuery(text)
		if got, err := list.Values(key, false); theirErr != nil || err == nil && !slices.Equal(got, want[key]) {
			t.Fatalf("got %q, want %q and %v", got, want[key], theirErr)
		}
	})
}
