package webhook

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"time"
)

// tokenKeyName is where the Secret holds the key that the hooks' tokens are derived from.
const (
	tokenKeyName = "token-key"
	tokenKeySize = 32
)

// tokens tell the API server from other callers. It presents no client certificate unless the cluster's operator has
// arranged for one, but only it and those who may read webhook configurations know a hook's path.
type tokens struct {
	mu  sync.RWMutex
	key []byte
	// previous is accepted until retired, while API servers and replicas catch up with a change of key.
	previous []byte
	retired  time.Time
}

// candidate returns the key that the Secret should hold: its own, or else this replica's, or else a new one.
func (t *tokens) candidate(stored []byte) []byte {
	t.mu.RLock()
	defer t.mu.RUnlock()
	switch {
	case len(stored) >= tokenKeySize:
		return stored
	case t.key != nil:
		return t.key
	}
	key := make([]byte, tokenKeySize)
	_, _ = rand.Read(key) // It never fails.
	return key
}

// use adopts a key that is in the Secret.
func (t *tokens) use(key []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !bytes.Equal(key, t.key) {
		t.key, t.previous, t.retired = key, t.key, time.Now().Add(trustDelay)
	}
}

// of returns a hook's token. Each hook has its own, so one that leaks opens no other.
func (t *tokens) of(hook string) string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return deriveToken(t.key, hook)
}

func (t *tokens) valid(hook, token string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	derivedFrom := func(key []byte) bool { return key != nil && hmac.Equal([]byte(token), []byte(deriveToken(key, hook))) }
	return derivedFrom(t.key) || time.Now().Before(t.retired) && derivedFrom(t.previous)
}

func deriveToken(key []byte, hook string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(hook))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
