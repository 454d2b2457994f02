package admin

import (
	"context"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/hotkey"
)

// OwnHotKeys lists the keys that this member is asked for most.
func (a *Admin) OwnHotKeys(context.Context, *peerwire.Empty) (*wire.HotKeyList, error) {
	return &wire.HotKeyList{Keys: a.Keys.Top()}, nil
}

// HotKeys gathers the lists of all members.
func (a *Admin) HotKeys(ctx context.Context, _ *wire.StatusRequest) (*wire.HotKeyList, error) {
	v := a.Roster.View()
	lists := make([]*wire.HotKeyList, len(v.Members))
	a.eachMember(ctx, v, func(ctx context.Context, i int, m cluster.Member) {
		if list, err := ask(ctx, a, m, peerwire.MethodHotKeys, a.OwnHotKeys, new(peerwire.Empty)); err == nil {
			lists[i] = list
		}
	})
	all := new(wire.HotKeyList)
	for i, m := range v.Members {
		if lists[i] == nil {
			all.Missing = append(all.Missing, m.Name)
		}
		for _, k := range lists[i].GetKeys() {
			k.Member, all.Keys = m.Name, append(all.Keys, k)
		}
	}
	hotkey.Order(all.Keys)
	return all, nil
}

func (s verdict) judgeLoad(m *wire.MemberStatus) {
	if m.Overloaded {
		s.note("%s is refusing some requests as busy; if that lasts, send less or add members", m.Name)
	}
	if m.HotKeys > 0 {
		s.note(`%s gets much of its load for a few keys; "shoal hot" names them`, m.Name)
	}
}
