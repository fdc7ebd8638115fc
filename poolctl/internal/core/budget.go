package core

import (
	"fmt"
	"slices"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/spec/configuration"
)

// Each followed object costs a watch and is held whole, so one namespace could
// otherwise use up the memory that all depend on.
const (
	maxFollowedObjects = 1000     // +limit=namespace-config-objects
	maxHeldBytes       = 64 << 20 // +limit=namespace-config-object-bytes
)

var overBudget = &Problem{Reason: api.ReasonInvalidConfig, Summary: fmt.Sprintf(
	"the namespace's functions refer to more than %d Secrets and ConfigMaps, or to more than %d MiB of them; use fewer or smaller ones",
	maxFollowedObjects, maxHeldBytes>>20)}

// A budget counts the objects that are followed for one namespace.
type budget struct {
	followed, bytes int
	// refused are tried again, in turn, when there is room. Those that were too large
	// keep their watch, since they may shrink.
	refused []ObjectKey
}

func (b *budget) refuse(key ObjectKey, o *object) {
	o.problem = overBudget
	b.refused = append(b.refused, key)
}

// drop forgets o's content, or that it was refused.
func (b *budget) drop(key ObjectKey, o *object) {
	if o.problem == overBudget {
		b.refused = slices.DeleteFunc(b.refused, func(other ObjectKey) bool { return other == key })
	}
	b.bytes -= o.content.Size()
	o.content, o.problem = nil, nil
}

// storeContent keeps an object's new content, if its namespace has room for it.
func (c *Core) storeContent(key ObjectKey, o *object, content *configuration.Content) {
	b := c.budgets[key.Namespace]
	before := b.bytes
	b.drop(key, o)
	o.size = content.Size()
	if b.bytes+o.size > maxHeldBytes {
		b.refuse(key, o)
	} else {
		o.content = content
		b.bytes += o.size
	}
	if b.bytes < before {
		c.retryRefused(b)
	}
}

// retryRefused reads again the refused objects that may now fit.
func (c *Core) retryRefused(b *budget) {
	waiting := b.refused
	b.refused = nil
	for _, key := range waiting {
		o := c.objects[key]
		if b.bytes+o.size > maxHeldBytes {
			b.refuse(key, o)
			continue
		}
		c.stopFollowing(key, o)
		c.startFollowing(key, o)
	}
}

func (c *Core) startFollowing(key ObjectKey, o *object) {
	b := c.budgets[key.Namespace]
	if b == nil {
		b = &budget{}
		c.budgets[key.Namespace] = b
	}
	if b.followed == maxFollowedObjects {
		b.refuse(key, o)
		return
	}
	b.followed++
	o.followed, o.problem = true, unread
	c.do(Follow{Object: key})
}

func (c *Core) stopFollowing(key ObjectKey, o *object) {
	if o.followed {
		o.followed = false
		c.budgets[key.Namespace].followed--
		c.do(Unfollow{Object: key})
	}
}

// forgetObject drops an object that no function refers to any more.
func (c *Core) forgetObject(key ObjectKey) {
	o, b := c.objects[key], c.budgets[key.Namespace]
	delete(c.objects, key)
	b.drop(key, o)
	if o.followed {
		c.stopFollowing(key, o)
		c.retryRefused(b)
	}
	if b.followed == 0 && len(b.refused) == 0 {
		delete(c.budgets, key.Namespace)
	}
}
