package healthcheck

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestLimit(t *testing.T) {
	for _, tc := range []struct {
		maxUnhealthy   *intstr.IntOrString
		expected, want int
	}{
		{nil, 5, 5},
		{new(intstr.FromInt32(3)), 1, 3},
		{new(intstr.FromInt32(-1)), 5, 0},
		{new(intstr.FromString("1")), 5, 1},
		{new(intstr.FromString("100%")), 7, 7},
		{new(intstr.FromString("40%")), 4, 1},
		{new(intstr.FromString("40%")), 2, 0},
	} {
		if got, err := limit(tc.maxUnhealthy, tc.expected); got != tc.want || err != nil {
			t.Errorf("%v of %d: got %d and %v, want %d", tc.maxUnhealthy, tc.expected, got, err, tc.want)
		}
	}
}
