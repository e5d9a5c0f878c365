package cli

import "golang.org/x/sys/unix"

func dropTypeahead() error { return unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCFLUSH, unix.TCIFLUSH) }
