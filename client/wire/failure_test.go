package wire

import (
	"errors"
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

func TestAFailureSurvivesGRPCAndOnlyASafeOneInvitesARetry(t *testing.T) {
	for number := range Code_name {
		f := Fail(Code(number), "the key %s", "\xff")
		f.Needed, f.Answered, f.Missing = 2, 1, []*Failure_Missing{{Member: "b", Reason: "timeout"}}
		st := status.Convert(f)
		for _, err := range []error{status.ErrorProto(st.Proto()), fmt.Errorf("b: %w", f)} {
			if got := FailureOf(err, Code_INTERNAL); !proto.Equal(got, f) {
				t.Errorf("%v came back as %v %q", f.Code, got.Code, got.Message)
			}
		}
		if unsent := f.Code == Code_UNAVAILABLE || f.Code == Code_UNREACHABLE || f.Code == Code_STALE; unsent != (st.Code() == codes.Unavailable) {
			t.Errorf("%v is reported as %v", f.Code, st.Code())
		}
	}
	if got := FailureOf(errors.New("plain"), Code_BUSY); got.Code != Code_BUSY || got.Message != "plain" {
		t.Errorf("a plain error became %v %q", got.Code, got.Message)
	}
}
