package secure

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/lru"
)

const (
	// An answer is reused for this long, so a revoked permission lasts allowedFor at most.
	allowedFor = time.Minute
	deniedFor  = 10 * time.Second

	reviewTimeout = 10 * time.Second
	maxTokenBytes = 16 << 10
	maxTokens     = 256
	// Tokens that were not allowed before get this many reviews a second, so callers cannot flood the API server.
	reviewRate, reviewBurst = 10, 20
)

type digest [sha256.Size]byte

type answer struct {
	code    int
	expires time.Time
}

type authorizer struct {
	client kubernetes.Interface
	path   string
	log    *zap.Logger
	// allowed and denied are apart so that bad tokens cannot push the good ones out.
	allowed, denied *lru.Cache
	reviews         *rate.Limiter
	trouble         rate.Sometimes
}

// Authorize calls next only for a bearer token whose user may get the non-resource URL path.
func Authorize(client kubernetes.Interface, path string, log *zap.Logger, next http.Handler) http.Handler {
	a := &authorizer{
		client: client, path: path, log: log, allowed: lru.New(maxTokens), denied: lru.New(maxTokens),
		reviews: rate.NewLimiter(reviewRate, reviewBurst), trouble: rate.Sometimes{Interval: time.Minute},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := a.decide(r)
		if code == http.StatusOK {
			next.ServeHTTP(w, r)
			return
		}
		if code == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		http.Error(w, http.StatusText(code), code)
	})
}

func (a *authorizer) decide(r *http.Request) (code int) {
	words := strings.Fields(r.Header.Get("Authorization"))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") || len(words[1]) > maxTokenBytes {
		return http.StatusUnauthorized
	}
	token := words[1]
	key := digest(sha256.Sum256([]byte(token)))
	last, wasAllowed := a.allowed.Get(key)
	if !wasAllowed {
		last, _ = a.denied.Get(key)
	}
	if last, ok := last.(answer); ok && time.Now().Before(last.expires) {
		return last.code
	}
	if !wasAllowed && !a.reviews.Allow() {
		return http.StatusTooManyRequests
	}
	code, err := a.review(r.Context(), token)
	switch {
	case err != nil:
		a.trouble.Do(func() { a.log.Error("Cannot authorize a request", zap.String("path", a.path), zap.Error(err)) })
		return http.StatusServiceUnavailable
	case code == http.StatusOK:
		a.allowed.Add(key, answer{code, time.Now().Add(allowedFor)})
	default:
		a.allowed.Remove(key)
		a.denied.Add(key, answer{code, time.Now().Add(deniedFor)})
	}
	return code
}

func (a *authorizer) review(ctx context.Context, token string) (code int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	identity, err := a.client.AuthenticationV1().TokenReviews().Create(ctx,
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return 0, fmt.Errorf("creating a TokenReview: %w", err)
	}
	if !identity.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user, extra := identity.Status.User, map[string]authorizationv1.ExtraValue{}
	for name, values := range user.Extra {
		extra[name] = authorizationv1.ExtraValue(values)
	}
	access, err := a.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra,
			NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: a.path, Verb: "get"},
		},
	}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return 0, fmt.Errorf("creating a SubjectAccessReview: %w", err)
	case !access.Status.Allowed:
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
