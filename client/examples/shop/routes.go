package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/shoal/shoal/client"
)

var errBadName = errors.New("a user or an item is named by 1 to 100 bytes of text")

func checkName(name string) error {
	if name == "" || len(name) > 100 || !utf8.ValidString(name) {
		return errBadName
	}
	return nil
}

func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /sessions", endpoint(func(r *http.Request) (any, error) {
		user := r.FormValue("user")
		if err := checkName(user); err != nil {
			return nil, err
		}
		token, err := s.logIn(r.Context(), user)
		return map[string]string{"session": token}, err
	}))
	mux.Handle("DELETE /sessions", endpoint(func(r *http.Request) (any, error) {
		return struct{}{}, s.logOut(r.Context(), tokenOf(r))
	}))
	mux.Handle("GET /cart", s.forUser(func(r *http.Request, user, _ string) (any, error) {
		return items(s.cart(r.Context(), user))
	}))
	mux.Handle("PUT /cart/{item}", s.forUser(func(r *http.Request, user, item string) (any, error) {
		return items(s.add(r.Context(), user, item))
	}))
	mux.Handle("DELETE /cart/{item}", s.forUser(func(r *http.Request, user, item string) (any, error) {
		return items(s.remove(r.Context(), user, item))
	}))
	mux.Handle("POST /likes/{item}", s.forUser(func(r *http.Request, _, item string) (any, error) {
		return s.like(r.Context(), item)
	}))
	return mux
}

func items(c cart, err error) ([]string, error) { return c.Items.Items(), err }

func tokenOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (s *shop) forUser(handle func(r *http.Request, user, item string) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		item := r.PathValue("item")
		if item != "" && checkName(item) != nil {
			return nil, errBadName
		}
		user, err := s.user(r.Context(), tokenOf(r))
		if err != nil {
			return nil, err
		}
		return handle(r, user, item)
	}
}

// An endpoint answers with JSON.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result, err := e(r)
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(result) // it fails only if the caller has gone
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errBadName):
		return http.StatusBadRequest
	case errors.Is(err, errNoSession):
		return http.StatusUnauthorized
	case errors.Is(err, errCartFull):
		return http.StatusConflict
	case errors.Is(err, client.ErrIndeterminate):
		return http.StatusGatewayTimeout // the change may have been made
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrBusy):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
