package secure

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestReviewsAreCachedLimitedAndFailClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &reviewer{permitted: true}
		handler := Authorize(server.client(t), "/metrics", zap.NewNop(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		expect := func(token string, want int) {
			t.Helper()
			req, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
			req.Header.Set("Authorization", "Bearer "+token)
			handler.ServeHTTP(reply, req)
			if reply.Code != want {
				t.Fatalf("the token %q got %d, want %d", token, reply.Code, want)
			}
		}
		expect("good", http.StatusOK)
		expect("good", http.StatusOK)
		if server.requests != 2 {
			t.Errorf("%d requests, want one review of each kind", server.requests)
		}

		time.Sleep(allowedFor)
		for i := range reviewBurst {
			expect(fmt.Sprint("bad", i), http.StatusUnauthorized)
		}
		expect("another", http.StatusTooManyRequests)
		expect("good", http.StatusOK)

		time.Sleep(allowedFor)
		server.down = true
		expect("good", http.StatusServiceUnavailable)
		server.down, server.permitted = false, false
		expect("good", http.StatusForbidden)
	})
}

// reviewer is an API server that knows the token "good".
type reviewer struct {
	permitted, down bool
	requests        int
}

func (s *reviewer) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.down {
		return nil, errors.New("the server is down")
	}
	s.requests++
	body, err := io.ReadAll(req.Body)
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(reply, `{"status":{"authenticated":%t,"allowed":%t}}`, bytes.Contains(body, []byte("good")), s.permitted)
	return reply.Result(), err
}

func (s *reviewer) client(t *testing.T) kubernetes.Interface {
	client, err := kubernetes.NewForConfig(&rest.Config{Host: "https://127.0.0.1", Transport: s, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	return client
}
