package engine

import (
	"context"
	"os"
	"os/exec"

	"github.com/baton/baton/engine/internal/hostenv"
)

// NewHostCommand is [exec.CommandContext] for a front end that runs a program of the user's, such as a pager.
// The process gets no provider key, and no PATH entry that the agent of any opened repository can write.
func NewHostCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	return hostenv.Command(ctx, os.Environ(), program, args...)
}
