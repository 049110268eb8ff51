package armsim

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/millwright-dev/millwright/e2e/internal/cloudsim"
)

// serveEntra answers OpenID discovery and the client credentials grant.
func (a *Account) serveEntra(r *http.Request, body []byte) reply {
	base := a.server.http.URL + "/" + a.tenant
	if strings.HasSuffix(r.URL.Path, "/.well-known/openid-configuration") {
		return respond(http.StatusOK, map[string]string{
			"issuer": base + "/v2.0", "authorization_endpoint": base + "/oauth2/v2.0/authorize", "token_endpoint": base + "/oauth2/v2.0/token",
		})
	}
	form, err := url.ParseQuery(string(body))
	switch {
	case err != nil || form.Get("grant_type") != "client_credentials":
		return refuseLogin(http.StatusBadRequest, "unsupported_grant_type", "AADSTS70003: The app requested an unsupported grant type.")
	case form.Get("client_id") != a.client:
		return refuseLogin(http.StatusBadRequest, "unauthorized_client", "AADSTS700016: Application was not found in the directory.")
	case a.fault == cloudsim.ExpiredCredentials:
		a.Note(a.fault)
		return refuseLogin(http.StatusUnauthorized, "invalid_client", "AADSTS7000222: The provided client secret keys for app '"+a.client+"' are expired.")
	case form.Has("client_assertion") && form.Get("client_assertion") != a.assertion:
		return refuseLogin(http.StatusUnauthorized, "invalid_client", "AADSTS700211: No matching federated identity record found for presented assertion.")
	case !form.Has("client_assertion") && form.Get("client_secret") != a.secret:
		return refuseLogin(http.StatusUnauthorized, "invalid_client", "AADSTS7000215: Invalid client secret provided.")
	}
	return respond(http.StatusOK, struct {
		Type    string `json:"token_type"`
		Token   string `json:"access_token"`
		Expires int    `json:"expires_in"`
	}{"Bearer", a.token, 3599})
}

func refuseLogin(status int, code, text string) reply {
	return respond(status, map[string]string{"error": code, "error_description": text +
		" Trace ID: " + uuid.NewString() + " Correlation ID: " + uuid.NewString() + " Timestamp: " + time.Now().UTC().Format(time.DateTime) + "Z"})
}
