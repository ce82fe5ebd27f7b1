package roster

import (
	"fmt"
	"strings"
	"testing"
)

// All that needs etcd is tested in cmd/blackbox/etcd.
func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"http://127.0.0.1:2379":              "[http://127.0.0.1:2379] /freshet/ :",
		"http://[::1]:1,localhost:2/a/b/":    "[http://[::1]:1 http://localhost:2] /a/b/ :",
		"https://u:hu%2Fs,h@a:1,b:2/":        "[https://a:1 https://b:2] /freshet/ u:hu/s,h",
		"http://u:hush@127.0.0.1:1,etcd:2/a": "needs https://",
		"https://u:hush@etcd":                "must be like",
		"https://u:hush%@etcd:1":             "must be like",
		"https://hush:12/34@etcd:1":          "must be like",
		"https://a:1,https://b:2/c":          "[https://a:1 https://b:2] /c/ :",
		"https://a:1/c,http://b:2":           "must be like",
		"https://a:1,":                       "must be like",
		"u:hush@etcd:1":                      "must be like",
	} {
		r, err := New(Config{URL: url})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%v %s %s:%s", r.client.Endpoints, r.prefix, r.client.Username, r.client.Password)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

func TestValuesOfAnotherReleaseAreRefused(t *testing.T) {
	for data, good := range map[string]bool{encode("x"): true, `2 "x"`: false, `"x"`: false, `1 {`: false} {
		var value string
		if err := decode([]byte(data), &value); (err == nil && value == "x") != good {
			t.Errorf("%s: got %q, %v", data, value, err)
		}
	}
}
