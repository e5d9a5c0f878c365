package workspace

import "errors"

// Without cgo, macOS reports changes only to files that are held open, so every scan here is a full one.
type changeWatcher struct{}

func newChangeWatcher(string, func(string) bool) (*changeWatcher, error) {
	return nil, errors.ErrUnsupported
}
func (*changeWatcher) readChanges() ([]string, error) { return nil, errors.ErrUnsupported }
func (*changeWatcher) close()                         {}
