// Package fence tests that a leader which is frozen, and thaws after another has taken
// over, neither repeats nor loses a sink's output, and holds nothing up.
package fence
