// Package hostenv builds the environment of a process that runs outside the sandbox.
//
// Such a process gets no provider key, and no PATH entry through which the agent could supply a program.
// Exclusions apply to the whole process and are never withdrawn: all repositories that it opens share one PATH.
package hostenv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// systemPath replaces a PATH with no entry left, which a shell would read as the working directory.
const systemPath = "/usr/local/bin:/usr/bin:/bin"

// Filter returns environ without the excluded variables, and with only the safe entries of its PATH.
func Filter(environ []string) []string {
	filtered := slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "PATH" || isExcludedVariable(name)
	})
	return append(filtered, "PATH="+GetSafePath(environ))
}

// GetSafePath returns the PATH of environ without its relative, empty and excluded entries.
func GetSafePath(environ []string) string {
	directories := slices.DeleteFunc(filepath.SplitList(getPath(environ)), isUnsafePath)
	return cmp.Or(strings.Join(directories, ":"), systemPath)
}

// Command is [exec.CommandContext] with the environment Filter(environ). A program name without a slash is
// looked up on that environment's PATH; if there is none, starting the command fails with [exec.ErrNotFound].
func Command(ctx context.Context, environ []string, program string, args ...string) *exec.Cmd {
	filtered := Filter(environ)
	path, err := lookPath(program, getPath(filtered))
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Args[0], cmd.Env = program, filtered
	if err != nil {
		if ignored, missing := findExecutable(program, getPath(environ), func(string) bool { return false }); missing == nil {
			err = fmt.Errorf("%w (%s is ignored because the agent can influence it)", err, ignored)
		}
		cmd.Err = err
	}
	return cmd
}

func lookPath(program, searchPath string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	return findExecutable(program, searchPath, isUnsafePath)
}

func findExecutable(program, searchPath string, skip func(path string) bool) (string, error) {
	for _, directory := range filepath.SplitList(searchPath) {
		path := directory + "/" + program
		if info, err := os.Stat(path); err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil && !skip(path) {
			return path, nil
		}
	}
	return "", &exec.Error{Name: program, Err: exec.ErrNotFound}
}

// getPath returns the last PATH in environ, which is the one that [exec.Cmd] passes on.
func getPath(environ []string) string {
	for _, variable := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			return value
		}
	}
	return ""
}
