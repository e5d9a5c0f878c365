package cli

import "golang.org/x/sys/unix"

func dropTypeahead() error { return unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH) }
