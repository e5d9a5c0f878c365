package hostenv

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// createLayout returns a directory that holds an excluded checkout, an ordinary bin, and links between them.
func createLayout(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for _, name := range []string{"checkout/bin/tool", "bin/tool", "checkout-tools/tool"} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("#!/bin/sh\necho "+name), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"alias": "checkout", "inward": "checkout/bin", "checkout/outward": "../bin", "through": "checkout/outward",
		"links/tool": "../checkout/bin/tool", "safe": "bin", "loop": "loop",
	} {
		path := filepath.Join(root, link)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path)); err != nil {
			t.Fatal(err)
		}
	}
	ExcludeDirectories(root+"/alias", root+"/absent")
	return root
}

func TestFilterRemovesUnsafePathEntries(t *testing.T) {
	root := createLayout(t)
	for entry, expected := range map[string]bool{
		"~/bin": true, "~/safe": true, "~/checkout-tools": true, "~/checkout/../bin": true, "~": true,
		"": false, ".": false, "bin": false, "~/checkout": false, "~/checkout/bin/": false, "~/checkout/missing": false, "~/absent/bin": false,
		"~/inward": false, "~/checkout/outward": false, "~/through": false, "~/bin/../checkout/bin": false, "~/loop": false,
	} {
		searchPath := strings.Replace(entry, "~", root, 1) + ":/usr/bin"
		actual := getPath(Filter([]string{"PATH=" + searchPath}))
		if expected && actual != searchPath || !expected && actual != "/usr/bin" {
			t.Errorf("entry %q: PATH is %q; expected the entry to be kept: %t", entry, actual, expected)
		}
	}
	if actual := getPath(Filter([]string{"PATH=" + root + "/checkout/bin"})); actual != systemPath {
		t.Errorf("with no safe entry PATH is %q; expected %q", actual, systemPath)
	}
}

func TestFilterRemovesKeys(t *testing.T) {
	ExcludeVariables("GATEWAY_KEY")
	actual := Filter([]string{"OPENAI_API_KEY=a", "GATEWAY_KEY=b", "HOME=/home/user", "PATH=/usr/bin"})
	if expected := []string{"HOME=/home/user", "PATH=/usr/bin"}; !slices.Equal(actual, expected) {
		t.Errorf("environment is %q; expected %q", actual, expected)
	}
}

func TestCommandSkipsProgramsInExcludedDirectories(t *testing.T) {
	root := createLayout(t)
	unsafePath := "PATH=" + root + "/checkout/bin:" + root + "/links"
	out, err := Command(t.Context(), []string{unsafePath + ":" + root + "/safe"}, "tool").Output()
	if err != nil || string(out) != "bin/tool\n" {
		t.Errorf("ran %q (%v); expected bin/tool", out, err)
	}
	err = Command(t.Context(), []string{unsafePath}, "tool").Run()
	if !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), "checkout/bin/tool is ignored") {
		t.Errorf("error is %v; expected ErrNotFound, naming the ignored program", err)
	}
}
