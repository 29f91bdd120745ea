package authentication

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// maxReviewBytes is the most that an API server takes in all the headers of a request.
const maxReviewBytes = 1 << 20

// Authenticator says whose a token is. For one that it does not know, it returns the zero status. An error means that it
// could not tell. It is called concurrently.
type Authenticator func(ctx context.Context, spec authenticationv1.TokenReviewSpec) (authenticationv1.TokenReviewStatus, error)

// Define names an authenticator, to run under sharedmain. The constructor can use injected clients and package watch as
// a controller's does.
func Define(name string, constructor func(ctx context.Context) (Authenticator, error)) controller.Definition {
	return host.Define[controller.Definition](name, func(scope *host.Scope) error {
		authenticate, err := constructor(scope.Context())
		if err != nil {
			return err
		}
		if authenticate == nil {
			return errors.New("the constructor must return an Authenticator")
		}
		scope.AddAuthenticator("/"+name, http.HandlerFunc(authenticate.serve))
		return nil
	})
}

func (a Authenticator) serve(w http.ResponseWriter, req *http.Request) {
	var review authenticationv1.TokenReview
	err := json.NewDecoder(http.MaxBytesReader(w, req.Body, maxReviewBytes)).Decode(&review)
	// The two versions have the same fields.
	if kind := review.GroupVersionKind(); err != nil || kind.Group != authenticationv1.GroupName || kind.Kind != "TokenReview" || review.Spec.Token == "" {
		http.Error(w, "the body must be a TokenReview in JSON, with a spec.token, of at most 1 MiB", http.StatusBadRequest)
		return
	}
	status, err := a.call(req.Context(), review.Spec)
	if err != nil {
		logging.FromContext(req.Context()).Errorw("Cannot review a token", "error", strings.ReplaceAll(err.Error(), review.Spec.Token, "[token]"))
		http.Error(w, "cannot review the token: see the webhook's log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// If the API server has hung up, there is nobody to tell.
	_ = json.NewEncoder(w).Encode(struct {
		metav1.TypeMeta
		Status authenticationv1.TokenReviewStatus `json:"status"`
	}{review.TypeMeta, status})
}

func (a Authenticator) call(ctx context.Context, spec authenticationv1.TokenReviewSpec) (_ authenticationv1.TokenReviewStatus, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return a(ctx, spec)
}
