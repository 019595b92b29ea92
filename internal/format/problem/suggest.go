package problem

import (
	"fmt"
	"strings"
)

// Suggest returns a hint in parentheses, with a leading space, for a word that
// is not among the known ones: the likely one if there is one, else all.
func Suggest(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return " (expected one of: " + strings.Join(known, ", ") + ")"
}

// Nearest returns the known word that this one is a slip for, or "".
func Nearest(word string, known []string) string {
	nearest, least := "", min(3, len(word)/2+1)
	for _, candidate := range known {
		if len(word) > len(candidate)+least {
			continue
		}
		if d := editDistance(strings.ToLower(word), strings.ToLower(candidate)); d < least {
			nearest, least = candidate, d
		}
	}
	return nearest
}

// IsTypo is surer than Nearest. It takes two letters that changed places and, in a word
// that is too long to have many neighbours, one letter too many or too few.
func IsTypo(word, known string) bool {
	if len(word) != len(known) {
		return len(known) >= len("delete") && len(word) <= len(known)+1 && editDistance(word, known) == 1
	}
	for i := range len(word) - 1 {
		if word[i] != known[i] {
			return word[:i]+word[i+1:i+2]+word[i:i+1]+word[i+2:] == known
		}
	}
	return false
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
