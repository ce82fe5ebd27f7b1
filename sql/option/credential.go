package option

import (
	"net/url"
	"regexp"
	"strings"
)

// Mask is shown in place of a credential.
const Mask = "********"

var (
	credentialName = regexp.MustCompile(`(?i)pass(word|wd|phrase)|secret|token|credential|authorization|jaas|header[s._]|user[._]?info|(private|api|access|ssl|tls|client)[._-]?key`)

	// Each has one group: the password of a URL, which may be badly escaped, or a
	// parameter of a URL or connection string.
	credentialParts = []*regexp.Regexp{
		regexp.MustCompile(`(?s)://[^:/]*:(.+)@`),
		regexp.MustCompile(`(?i)(?:^|[?&;\s])[\w.-]*(?:password|pwd|secret|token|signature|(?:api|access)[_-]?key)\s*=\s*('(?:[^'\\]|\\.)*'|[^&\s]+)`),
	}
)

// IsCredential reports whether the whole value of an option is a credential.
func IsCredential(name string) bool { return credentialName.MatchString(name) }

// Conceal returns an option's value as it may be shown, and the texts that it
// has taken out.
func Conceal(name, value string) (shown string, hidden []string) {
	if IsCredential(name) && value != "" {
		return Mask, []string{value}
	}
	for _, part := range credentialParts {
		var out strings.Builder
		done := 0
		for _, at := range part.FindAllStringSubmatchIndex(value, -1) {
			text := value[at[2]:at[3]]
			hidden = append(hidden, text, strings.Trim(text, "'"))
			if plain, err := url.PathUnescape(text); err == nil {
				hidden = append(hidden, plain)
			}
			out.WriteString(value[done:at[2]] + Mask)
			done = at[3]
		}
		value = out.String() + value[done:]
	}
	return value, hidden
}
