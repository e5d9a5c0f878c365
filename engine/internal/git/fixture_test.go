package git

import (
	"testing"

	"github.com/baton/baton/ledger/gittest"
)

type files = map[string]string

type fixture struct {
	gittest.Fixture
	repo *Repository
}

// newFixture makes a repository with one commit, and marks the test as parallel.
func newFixture(t *testing.T, content files) fixture {
	t.Parallel()
	return openFixture(t, gittest.New(t, content))
}

func openFixture(t testing.TB, dir string) fixture {
	t.Helper()
	repo, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return fixture{gittest.Fixture{TB: t, Dir: dir}, repo}
}
