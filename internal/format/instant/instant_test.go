package instant_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
)

var spellings = []string{
	"2027-06-30T15:00:00Z", "2027-06-30t15:00:00z", "2027-06-30T15:00Z", "2027-06-30 17:00:00+02:00", " 2027-06-30  17:00 +02:00\n",
	"2027-06-30T17:00:00+0200", "2027-06-30 17:00:00+02", "2027-6-30 10:00:00.000 -5", "2027-06-30T15:00:00,0Z", "2027-06-30T10:00−05:00",
	"2027-06-30T20:30+0530", "2027-06-30_15:00:00Z", "20270630T150000Z", "20270630T1700+02", "2027/06/30 15:00 UTC", "2027-06-30 17:00 UTC+2",
	"2027-06-30 17:00:00 +0200 CEST", "2027-06-30 15:00:00 +0000 UTC m=+0.000012", "2027-06-30 19:00:00 +0400 +04",
	"2027-06-30T17:00+02:00[Europe/Berlin]", "Wed, 30 Jun 2027 15:00:00 GMT", "Wed, 30 Jun 2027 17:00:00 +0200",
	"Wed Jun 30 15:00:00 UTC 2027", "Wed Jun 30 03:00:00 PM UTC 2027", "Wed Jun 30 17:00:00 2027 +0200",
	"Wed Jun 30 2027 17:00:00 GMT+0200 (Central European Summer Time)", "June 30, 2027 at 3:00\u202fpm UTC", "2027-06-30T24:00+09:00",
	"2027-07-01 12:00 AM +09:00",
}

func TestEverySpellingOfAnInstantReadsAlike(t *testing.T) {
	want := time.Date(2027, 6, 30, 15, 0, 0, 0, time.UTC)
	for _, text := range spellings {
		if got, err := instant.Parse(text); err != nil || !got.Equal(want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	if got, err := instant.Parse("2027-06-30 15:00:00.1234567891Z"); err != nil || got.Sub(want) != 123456789 {
		t.Errorf("a fraction: got %v, %v", got, err)
	}
}

func TestWhatIsNotOneInstantIsRefusedWithTheCause(t *testing.T) {
	for cause, texts := range map[string][]string{
		"has no zone":               {"2027-06-30T15:00:00", "2027-06-30 15:00", "Wed Jun 30 15:00:00 2027", "20270630T150000"},
		"a whole day":               {"2027-06-30", "30 June 2027"},
		"this zone":                 {"2027-06-30 15:00 CST", "2027-06-30 15:00+25:00", "2027-06-30 15:00+02:60", "2027-06-30 15:00 Europe/Berlin"},
		"this date":                 {"01/02/2027 15:00Z", "2027-02-30T15:00:00Z", "27-06-30 15:00Z"},
		"time of day":               {"2027-06-30T24:01Z", "2027-06-30T15:60Z", "2027-06-30 15:00 PM UTC"},
		"before 1970":               {"0001-01-01T00:00:00Z", "0001-01-01 00:00:00 +0000 UTC"},
		"a date, a time and a zone": {"", "tomorrow", "1814367600"},
	} {
		for _, text := range texts {
			if got, err := instant.Parse(text); err == nil || !strings.Contains(err.Error(), cause) || !got.IsZero() {
				t.Errorf("%q: got %v, %v, want %q", text, got, err, cause)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		when, err := instant.Parse(text)
		if err != nil || when.UTC().Year() > 9999 {
			return
		}
		if again, err := instant.Parse(when.UTC().String()); err != nil || !again.Equal(when) {
			t.Errorf("%q is %v, which reads as %v, %v", text, when, again, err)
		}
	})
}
