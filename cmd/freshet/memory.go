package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
	"unicode"
)

const (
	minMemory byteSize = 16 << 20
	// fallbackMemory is the budget where the machine's size cannot be read.
	fallbackMemory byteSize = 2 << 30
)

// byteSize is a flag such as 512MiB or 1.5GB.
type byteSize int64

var byteUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

func (b *byteSize) Set(text string) error {
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	unit, known := byteUnits[strings.ToLower(text[len(number):])]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !known || err != nil || n < 0 || n*unit >= math.MaxInt64 {
		return errors.New("use a size such as 512MiB or 2GiB")
	}
	*b = byteSize(n * unit)
	return nil
}

func (b byteSize) String() string {
	switch {
	case b%(1<<30) == 0:
		return fmt.Sprintf("%dGiB", b>>30)
	case b%(1<<20) == 0:
		return fmt.Sprintf("%dMiB", b>>20)
	}
	return fmt.Sprintf("%dB", int64(b))
}

func (byteSize) Type() string { return "size" }

// defaultMemory is half of what the machine and the process's cgroups allow. The
// rest is for the garbage collector, connections and the page cache.
func defaultMemory(root fs.FS) byteSize {
	var machineKiB int64
	if _, err := fmt.Sscanf(contents(root, "proc/meminfo"), "MemTotal: %d kB", &machineKiB); err != nil {
		return fallbackMemory
	}
	allowed := machineKiB << 10
	for _, file := range cgroupLimitFiles(contents(root, "proc/self/cgroup")) {
		if limit, err := strconv.ParseInt(contents(root, file), 10, 64); err == nil {
			allowed = min(allowed, limit)
		}
	}
	return max(minMemory, byteSize(allowed/2)>>20<<20)
}

// cgroupLimitFiles lists where the limits of a process's groups and of their
// ancestors would be, in versions 1 and 2.
func cgroupLimitFiles(membership string) (files []string) {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		file := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[fields[1]]
		for group := path.Join("/", fields[2]); file != ""; group = path.Dir(group) {
			files = append(files, path.Join("sys/fs/cgroup", fields[1], group, file))
			if group == "/" {
				break
			}
		}
	}
	return files
}

// contents returns "" for a file that cannot be read.
func contents(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(text))
}
