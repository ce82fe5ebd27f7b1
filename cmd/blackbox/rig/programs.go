package rig

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func condaPrefix(conda string) string {
	cache, _ := os.UserCacheDir() // without one, nothing is found there
	return filepath.Join(cache, "freshet", conda)
}

func installation(conda string) []string {
	args := []string{"micromamba", "create", "-q", "-y", "-p", condaPrefix(conda), "-c", "conda-forge"}
	if conda == "kubernetes" {
		return append(args, "kubernetes-server", "kubernetes-client")
	}
	return append(args, conda)
}

// find returns the path of a program.
func find(program, conda string) (string, error) {
	for _, name := range []string{program, filepath.Join(condaPrefix(conda), "bin", program)} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not in PATH: install it, for example with `%s`", program, strings.Join(installation(conda), " "))
}

// InstallServices gets what StartServices lacks from conda-forge. Without micromamba,
// its error says what to do.
func InstallServices(ctx context.Context, progress io.Writer) error {
	for _, p := range []struct{ program, conda string }{{"etcd", "etcd"}, {"weed", "seaweedfs"}} {
		_, missing := find(p.program, p.conda)
		if missing == nil {
			continue
		}
		args := installation(p.conda)
		if _, err := exec.LookPath(args[0]); err != nil {
			return missing
		}
		fmt.Fprintln(progress, strings.Join(args, " "))
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = progress, progress
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("installing %s: %w", p.conda, err)
		}
	}
	return nil
}
