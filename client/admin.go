package client

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// Status asks every member how it is. A member that is down is no error.
func (c *Client) Status(ctx context.Context) (*wire.ClusterStatus, error) {
	ctx, cancel := context.WithDeadline(ctx, c.deadline(ctx))
	defer cancel()
	var status *wire.ClusterStatus
	err := c.admin(ctx, "status", "", func(a wire.AdminClient) (err error) {
		status, err = a.Status(ctx, new(wire.StatusRequest))
		return err
	})
	return status, err
}

// HotKeys lists the keys that each member is asked for most. It needs the right admin.
func (c *Client) HotKeys(ctx context.Context) (*wire.HotKeyList, error) {
	ctx, cancel := context.WithDeadline(ctx, c.deadline(ctx))
	defer cancel()
	var list *wire.HotKeyList
	err := c.admin(ctx, "list hot keys", "", func(a wire.AdminClient) (err error) {
		list, err = a.HotKeys(ctx, new(wire.StatusRequest))
		return err
	})
	return list, err
}

// Inspect returns each owner's copy of key, and any hints. It repairs nothing.
func (b *Bucket) Inspect(ctx context.Context, key string) (*wire.Inspection, error) {
	ctx, cancel := context.WithDeadline(ctx, b.client.deadline(ctx))
	defer cancel()
	var inspection *wire.Inspection
	err := b.client.admin(ctx, "inspect", key, func(a wire.AdminClient) (err error) {
		inspection, err = a.Inspect(ctx, &wire.InspectRequest{Bucket: b.name, Key: []byte(key)})
		return err
	})
	return inspection, err
}

// Repair delivers all hints and makes all owners equal, at once instead of in
// the cluster's own time. It needs every member, and has no deadline but that
// of ctx. progress, if not nil, is called after each step.
func (c *Client) Repair(ctx context.Context, progress func(*wire.RepairProgress)) error {
	return c.admin(ctx, "repair", "", func(a wire.AdminClient) error {
		stream, err := a.Repair(ctx, new(wire.RepairRequest))
		for err == nil {
			var p *wire.RepairProgress
			if p, err = stream.Recv(); err == nil && progress != nil {
				progress(p)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

// Wait returns once every member is up, no change of layout is open, and every
// write acknowledged before it began is on all its owners. It has no deadline but
// that of ctx; when that ends, the error says what it was waiting for.
func (c *Client) Wait(ctx context.Context) error {
	var last error
	for retry := newBackoff(); ; {
		status, err := c.Status(ctx)
		if err == nil && (!status.AllUp || status.Changing) {
			reason := strings.Join(append(status.Problems, status.Notes...), "; ")
			err = c.explain(ctx, "wait", "", wire.Fail(wire.Code_UNAVAILABLE, "%s", reason))
		}
		if err == nil {
			if err = c.Repair(ctx, nil); err == nil {
				return nil
			}
		}
		if errors.Is(err, ErrDenied) {
			return err
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if c.ctx.Err() != nil || !retry.sleep(ctx, time.Time{}) {
			return errors.Join(last, ctx.Err())
		}
	}
}

// admin makes one call of the operator's service.
func (c *Client) admin(ctx context.Context, op, key string, call func(wire.AdminClient) error) error {
	f := c.withMember(ctx, func(conn *link.Conn) *wire.Failure {
		if err := call(wire.NewAdminClient(conn)); err != nil {
			return conn.Explain(err)
		}
		return nil
	})
	if f != nil {
		return c.explain(ctx, op, key, f)
	}
	return nil
}

// withMember finds a member, waiting for one as a request would, and makes one call.
func (c *Client) withMember(ctx context.Context, call func(*link.Conn) *wire.Failure) *wire.Failure {
	var worst *wire.Failure
	for retry, deadline := newBackoff(), c.deadline(ctx); ; {
		conn, _, _, f := c.findMember(ctx)
		if f == nil {
			defer conn.Close()
			defer context.AfterFunc(c.ctx, func() { conn.Close() })()
			return call(conn)
		}
		if f.Code == wire.Code_DENIED {
			return f
		}
		if worst = link.Worse(worst, f); c.ctx.Err() != nil || !retry.sleep(ctx, deadline) {
			return wire.Fail(worst.Code, "no member answered: %s", worst.Message)
		}
	}
}
