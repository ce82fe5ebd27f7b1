package option

import (
	"slices"
	"testing"
)

func TestConceal(t *testing.T) {
	for _, c := range []struct{ name, value, shown, hidden string }{
		{"properties.sasl.password", "hush", Mask, "hush"},
		{"s3.credentials.secret", "hush", Mask, "hush"},
		{"url", "postgres://app:hu%20sh@db:1/shop", "postgres://app:" + Mask + "@db:1/shop", "hu sh"},
		{"url", "postgres://app:h/u@sh@db/shop", "postgres://app:" + Mask + "@db/shop", "h/u@sh"},
		{"url", "https://hook/a?x=1&api_key=hush&y=2", "https://hook/a?x=1&api_key=" + Mask + "&y=2", "hush"},
		{"url", "host=db password = 'hu sh' user=app", "host=db password = " + Mask + " user=app", "hu sh"},
		{"url", "postgres://app@db:1/shop", "postgres://app@db:1/shop", ""},
		{"primary_key", "id", "id", ""},
		{"header", "true", "true", ""},
	} {
		if shown, hidden := Conceal(c.name, c.value); shown != c.shown || slices.Contains(hidden, c.hidden) != (c.hidden != "") {
			t.Errorf("%s = %q: got %q without %q", c.name, c.value, shown, hidden)
		}
	}
}
