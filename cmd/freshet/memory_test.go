package main

import (
	"testing"
	"testing/fstest"
)

func TestByteSize(t *testing.T) {
	for text, want := range map[string]string{
		"2GiB": "2GiB", "1.5 gib": "1536MiB", "1GB": "1000000000B", "4096": "4096B",
		"": "", "-1MiB": "", "2G": "", "NaN": "", "1e30B": "",
	} {
		var size byteSize
		if err := size.Set(text); (err != nil) != (want == "") || err == nil && size.String() != want {
			t.Errorf("%q: got %v, %v; want %q", text, size, err, want)
		}
	}
}

func TestDefaultMemory(t *testing.T) {
	const machine = "MemTotal:        8388608 kB\nMemFree: 1 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  byteSize
	}{
		"unknown machine": {nil, fallbackMemory},
		"no cgroup":       {map[string]string{"proc/meminfo": machine}, 4 << 30},
		"v2, limited above": {map[string]string{
			"proc/meminfo": machine, "proc/self/cgroup": "0::/a/b\n",
			"sys/fs/cgroup/a/b/memory.max": "max\n", "sys/fs/cgroup/a/memory.max": "1073741824\n",
		}, 512 << 20},
		"v1, in a container": {map[string]string{
			"proc/meminfo": machine, "proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/x\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "2147483648\n",
		}, 1 << 30},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := defaultMemory(root); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
