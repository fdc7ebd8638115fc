package install

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
)

// maxHistory is the number of revisions that the helm command keeps.
const maxHistory = 10

// A record is what the last install left for the next one, and for an uninstall.
type record struct {
	// release is the latest revision, or nil if there is none.
	release *release.Release
	version string
	values  map[string]any
	// objects lists all that may exist, which after a failed upgrade is what either revision has.
	objects []reference
}

func (r record) releaseName() string {
	if r.release == nil {
		return chartName
	}
	return r.release.Name
}

// isLive reports whether there is a release that has not been uninstalled.
func (r record) isLive() bool {
	return r.release != nil && r.release.Info.Status != common.StatusUninstalled
}

// readRecord finds the release of Simmer's chart, whatever its name. The record is empty if there has been no install.
func (c *Cluster) readRecord(ctx context.Context) (record, error) {
	stored, err := c.helm.Releases.ListReleases()
	if err != nil {
		return record{}, fmt.Errorf("look for an earlier install: %w", err)
	}
	var revisions []*release.Release
	for _, each := range stored {
		if revision := each.(*release.Release); revision.Chart.Name() == chartName {
			revisions = append(revisions, revision)
		}
	}
	if len(revisions) == 0 {
		return c.withLegacyRecord(ctx, record{})
	}
	// An uninstalled release of another name may have kept its history.
	name := slices.MaxFunc(revisions, func(a, b *release.Release) int { return a.Info.LastDeployed.Compare(b.Info.LastDeployed) }).Name
	revisions = slices.DeleteFunc(revisions, func(revision *release.Release) bool { return revision.Name != name })
	releaseutil.Reverse(revisions, releaseutil.SortByRevision)

	last := record{release: revisions[0], version: revisions[0].Chart.AppVersion(), values: revisions[0].Config}
	for _, revision := range revisions {
		objects, err := objectsOf(revision)
		if err != nil {
			return record{}, err
		}
		last.objects = append(last.objects, referencesTo(objects)...)
		if revision.Info.Status == common.StatusDeployed {
			break
		}
	}
	return c.withLegacyRecord(ctx, last)
}

// applyRelease has Helm install or upgrade. It takes whatever objects exist, so the caller must know them to be Simmer's.
// It forces conflicts, so that installing again undoes an edit by hand.
func (c *Cluster) applyRelease(ctx context.Context, last record, values map[string]any) error {
	if !last.isLive() {
		install := action.NewInstall(c.helm)
		install.ReleaseName = last.releaseName()
		install.Namespace = c.Namespace
		install.Replace = last.release != nil
		install.TakeOwnership = true
		install.ForceConflicts = true
		install.WaitStrategy = kube.HookOnlyStrategy
		_, err := install.RunWithContext(ctx, c.chart(), values)
		return err
	}
	// Helm refuses to go on from an operation that was killed.
	if status := last.release.Info.Status; status.IsPending() || status == common.StatusUninstalling {
		c.Warn(fmt.Sprintf("revision %d of release %s was left %s, and is marked as failed", last.release.Version, last.release.Name, status))
		last.release.SetStatus(common.StatusFailed, "Interrupted")
		if err := c.helm.Releases.Update(last.release); err != nil {
			return err
		}
	}
	upgrade := action.NewUpgrade(c.helm)
	upgrade.Namespace = c.Namespace
	upgrade.ResetValues = true // The caller has merged them.
	upgrade.MaxHistory = maxHistory
	upgrade.ServerSideApply = "true"
	upgrade.TakeOwnership = true
	upgrade.ForceConflicts = true
	upgrade.WaitStrategy = kube.HookOnlyStrategy
	_, err := upgrade.RunWithContext(ctx, last.release.Name, c.chart(), values)
	return err
}

// uninstallRelease does not run the chart's hook, whose image may be one that cannot be pulled.
func (c *Cluster) uninstallRelease(name string, keepHistory bool) error {
	if c.DryRun {
		return nil
	}
	uninstall := action.NewUninstall(c.helm)
	uninstall.KeepHistory = keepHistory
	uninstall.DisableHooks = true
	uninstall.WaitStrategy = kube.HookOnlyStrategy
	_, err := uninstall.Run(name)
	return err
}
