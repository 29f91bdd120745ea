package caches

// Hold is something other than a cache that a user cannot work without. Until it is released it delays the start, and
// shows in [User.Problems].
type Hold struct {
	user     *User
	what     string
	released chan struct{}
}

// Hold makes the user wait for what is named.
func (u *User) Hold(what string) *Hold {
	h := &Hold{u, what, make(chan struct{})}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.holds[h] = nil
	return h
}

// Explain says why the hold needs a person, and not just time. nil takes that back.
func (h *Hold) Explain(problem error) {
	h.user.mu.Lock()
	defer h.user.mu.Unlock()
	if _, held := h.user.holds[h]; held {
		h.user.holds[h] = problem
	}
}

// Release ends the hold. Later calls do nothing.
func (h *Hold) Release() {
	h.user.mu.Lock()
	defer h.user.mu.Unlock()
	if _, held := h.user.holds[h]; held {
		delete(h.user.holds, h)
		close(h.released)
	}
}
