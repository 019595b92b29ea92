// Package instant reads every time that we accept, in files, flags and logs.
package instant

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const example = `"2027-06-30T00:00:00Z"`

// No error quotes the text, which may be a misplaced credential.
var (
	// ErrNoTime is for text that does not look like a time at all.
	ErrNoTime = errors.New("expected a date, a time and a zone, as in " + example)

	errDateOnly = errors.New("this is a whole day: expected a date, a time and a zone, as in " + example)
	errNoZone   = errors.New(`this time has no zone, so it could mean several instants: add "Z" for UTC, or an offset such as "+02:00"`)
	errZone     = errors.New(`this zone is unknown or has several meanings: write "Z" for UTC, or an offset such as "+02:00"`)
	errDate     = errors.New("this date does not exist, or could be read in two ways: write the year, the month and the day, as in " + example)
	errClock    = errors.New("this time of day does not exist")
	errTooEarly = errors.New("this time is before 1970, which tools write for one that was never set")
)

var (
	// compact is ISO 8601's basic format.
	compact = regexp.MustCompile(`^(\d{4})-?(\d\d)-?(\d\d)T(\d\d)(\d\d)(\d\d)?`)
	// parts are the date, the clock in five parts, and the zone. Unix tools put the year before or after the zone.
	parts = regexp.MustCompile(`^(.+?)(?:T|_|,? (?:AT )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([AP]M)\b)?( \d{4})? ?(.*?)( \d{4})?$`)
	// offset may be followed by the zone's name, as Go, Java and JavaScript print it. The offset decides.
	offset = regexp.MustCompile(`^(?:Z|UTC?|GMT|(?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?)(?: [A-Z]+| [+-]\d+| ?\(.*\)|\[.*\])?(?: M=[+-][\d.]+)?$`)
	// weekday says nothing that the date does not.
	weekday = regexp.MustCompile(`^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? `)
)

// Parse reads RFC 3339, and the other usual spellings of one instant: those of ISO 8601, YAML, SQL,
// HTTP and date(1), and what Go and JavaScript print. It guesses no zone, and no order of day and month.
func Parse(text string) (time.Time, error) {
	when, err := time.Parse(time.RFC3339, text)
	if err != nil {
		when, err = parseLoosely(text)
	}
	if err == nil && when.Unix() < 0 {
		return time.Time{}, errTooEarly
	}
	return when, err
}

func parseLoosely(text string) (time.Time, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, "−", "-")), " "))
	if m := compact.FindStringSubmatch(text); m != nil {
		text = fmt.Sprintf("%s-%s-%sT%s:%s:%s%s", m[1], m[2], m[3], m[4], m[5], cmp.Or(m[6], "00"), text[len(m[0]):])
	}
	m := parts.FindStringSubmatch(text)
	if m == nil {
		if _, err := parseDate(text); err == nil {
			return time.Time{}, errDateOnly
		}
		return time.Time{}, ErrNoTime
	}
	day, dateErr := parseDate(m[1] + m[7] + m[9])
	sinceMidnight, clockErr := parseClock(number(m[2]), number(m[3]), number(m[4]), m[5], m[6])
	eastOfUTC, zoneErr := parseZone(m[8])
	if err := cmp.Or(dateErr, clockErr, zoneErr); err != nil {
		return time.Time{}, err
	}
	return day.Add(sinceMidnight - eastOfUTC), nil
}

func parseDate(text string) (time.Time, error) {
	text = strings.ReplaceAll(weekday.ReplaceAllString(text, ""), ",", "")
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006"} {
		if day, err := time.Parse(layout, text); err == nil {
			return day, nil
		}
	}
	return time.Time{}, errDate
}

func parseClock(hour, minute, second int, fraction, half string) (time.Duration, error) {
	if half != "" {
		if hour < 1 || hour > 12 {
			return 0, errClock
		}
		hour %= 12
	}
	if half == "PM" {
		hour += 12
	}
	nanoseconds := number((fraction + "000000000")[:9])
	clock := time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanoseconds)
	// ISO 8601 has 24:00 for the end of a day, and 60 for a leap second.
	if minute > 59 || second > 60 || clock > 24*time.Hour {
		return 0, errClock
	}
	return clock, nil
}

func parseZone(text string) (time.Duration, error) {
	m := offset.FindStringSubmatch(text)
	switch {
	case text == "":
		return 0, errNoZone
	case m == nil || number(m[2]) > 23:
		return 0, errZone
	}
	east := time.Duration(number(m[2])*60+number(m[3])) * time.Minute
	if m[1] == "-" {
		return -east, nil
	}
	return east, nil
}

// number reads digits that a pattern has matched. No digits are zero.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
