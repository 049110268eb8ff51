package azure

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/time/rate"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/scope"
)

const defaultPause = 10 * time.Second

// limits is shared by all the clients of a subscription.
type limits struct {
	pause scope.Pause
	// Network allows 1000 writes in 5 minutes, and Compute 500 a minute. Together
	// these also stay within ARM's own bucket of 200, refilled at 10 a second.
	NetworkWrites, ComputeWrites *rate.Limiter
}

func newLimits() *limits {
	return &limits{NetworkWrites: rate.NewLimiter(3, 100), ComputeWrites: rate.NewLimiter(7, 100)}
}

// Do is a pipeline policy: after one request is throttled, none goes out until Retry-After has passed.
func (l *limits) Do(req *policy.Request) (*http.Response, error) {
	if err := l.pause.Check(); err != nil {
		return nil, err
	}
	sdk.CountCloudCall(operation(req.Raw()))
	resp, err := req.Next()
	if err != nil || resp.StatusCode != http.StatusTooManyRequests {
		return resp, err
	}
	defer resp.Body.Close()
	refusal := fromResponse(resp)
	if refusal.Code == "RetryableErrorDueToAnotherOperation" {
		return nil, refusal.Classify() // Only a lock on one resource.
	}
	delay := defaultPause
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil && seconds > 0 {
		delay = time.Duration(seconds) * time.Second
	}
	return nil, l.pause.Begin(delay, refusal.throttled())
}

// operation is a method and a type of resource. ARM's paths alternate between types and names.
func operation(req *http.Request) string {
	steps := strings.Split(strings.Trim(req.URL.EscapedPath(), "/"), "/")
	return req.Method + " " + steps[(len(steps)-1)&^1]
}
