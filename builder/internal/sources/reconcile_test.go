package sources

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/origintest"
)

type (
	spec    = v1alpha1.FunctionSpec
	source  = v1alpha1.Source
	outcome = prepare.Outcome
)

var withDependency = origintest.Files{"main.py": "", "requirements.txt": "flask"}

func TestFunctionsShareOneBuild(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Files: withDependency})
	w.add("b", source{Files: withDependency})
	job := w.expect("a", api.ReasonBuilding).Job
	w.expect("b", api.ReasonBuilding)

	w.edit("a", func(s *spec) { s.Build = &v1alpha1.Build{Disabled: true} })
	w.expect("a", "")
	if owners := w.job(job).OwnerReferences; len(owners) != 1 || owners[0].Name != "b" {
		t.Fatalf("the Job is owned by %v, want b alone", owners)
	}
	w.finish(job, outcome{}, origintest.Zip(t, withDependency))
	built := w.expect("b", api.ReasonReady).Artifact
	w.edit("a", func(s *spec) { s.Build, s.Handler = nil, "other" })
	if got := w.expect("a", api.ReasonReady).Artifact; *got != *built {
		t.Errorf("the artifacts are %v and %v", got, built)
	}
	w.expectJobs(1, 1)
	w.expectWait(recheckInterval)
}

func TestNewSpecOrPoolImageSupersedesABuild(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Files: withDependency})
	w.expect("a", api.ReasonBuilding)
	w.edit("a", func(s *spec) { s.Scaling.MinInstances = 1 })
	w.expect("a", api.ReasonBuilding)
	w.expectJobs(1, 1)
	w.edit("a", func(s *spec) { s.Source.Files["main.py"] = "new" })
	w.finish(w.expect("a", api.ReasonBuilding).Job, outcome{}, []byte("one file"))
	if got := w.expect("a", api.ReasonReady).Artifact.FileName; got != "main.py" {
		t.Errorf("a result of one file is named %q", got)
	}
	w.expectJobs(2, 1)

	w.must(w.Delete(t.Context(), w.pool))
	w.expect("a", api.ReasonReady)
	w.pool.ResourceVersion, w.pool.Spec.Template.Spec.Containers[0].Image = "", "python:2"
	w.must(w.Create(t.Context(), w.pool))
	if got := w.job(w.expect("a", api.ReasonBuilding).Job).Spec.Template.Spec.InitContainers[1].Image; got != "python:2" {
		t.Errorf("the build runs in %s", got)
	}
	w.expectJobs(3, 1)
}

func TestFailedBuildIsRetriedEverMoreSeldom(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Files: withDependency})
	job := w.expect("a", api.ReasonBuilding).Job
	for i, wait := range []time.Duration{time.Minute, 3 * time.Minute, 9 * time.Minute} {
		w.fail(job, api.ReasonBuildFailed)
		w.expect("a", api.ReasonBuildFailed)
		w.expectJobs(i+1, 1)
		w.expectWait(wait)
		w.expectText(w.expect("a", api.ReasonBuildFailed).Message, "it broke")
	}
	w.fail(job, api.ReasonBuildTimeout)
	w.expect("a", api.ReasonBuildTimeout)
	w.expectWait(0)
	w.edit("a", func(s *spec) { s.Handler = "main" })
	w.expect("a", api.ReasonBuilding)
	w.expectJobs(5, 1)
}

func TestRetryWaitsForAMissingPool(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{URL: &v1alpha1.URLSource{URL: "https://files.example/a.py"}})
	w.fail(w.expect("a", api.ReasonFetching).Job, api.ReasonSourceNotFound)
	w.expect("a", api.ReasonSourceNotFound)
	w.expectWait(10 * time.Second)
	w.must(w.Delete(t.Context(), w.pool))
	w.expect("a", api.ReasonEnvironmentNotFound)
	w.expectWait(0)
	w.pool.ResourceVersion = ""
	w.must(w.Create(t.Context(), w.pool))
	w.finish(w.expect("a", api.ReasonFetching).Job, outcome{Resolved: "sum"}, []byte("code"))
	if got := w.expect("a", api.ReasonReady).Artifact; got.FileName != "a.py" || got.Size != 4 {
		t.Errorf("the artifact is %+v", got)
	}
	w.expectJobs(2, 0)
	w.expectWait(recheckInterval)
}

func TestGitIsPolledAndAFailedPollChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Git: &v1alpha1.GitSource{URL: "https://git.example/a"}})
	w.finish(w.expect("a", api.ReasonFetching).Job, outcome{Resolved: "one"}, origintest.Zip(t, origintest.Files{"main.py": ""}))
	w.expect("a", api.ReasonReady)
	w.expectWait(5 * time.Minute)

	w.fail(w.expect("a", api.ReasonReady).Fetch.Job, api.ReasonFetchFailed)
	w.expectText(w.expect("a", api.ReasonReady).Message, "it broke")
	if len(w.events.Events) != 1 {
		t.Errorf("the failed poll made %d Events", len(w.events.Events))
	}
	w.expectWait(10 * time.Second)
	w.finish(w.expect("a", api.ReasonReady).Fetch.Job, outcome{Resolved: "one"}, nil)
	w.edit("a", func(s *spec) { s.Source.Git.PollInterval = &metav1.Duration{Duration: time.Minute} })
	if status := w.expect("a", api.ReasonReady); status.Message != "" {
		t.Errorf("the message stays %q", status.Message)
	}
	w.expectJobs(3, 0)
	w.expectWait(time.Minute)

	w.finish(w.expect("a", api.ReasonReady).Fetch.Job, outcome{Resolved: "two"}, origintest.Zip(t, withDependency))
	status := w.expect("a", api.ReasonBuilding)
	if status.Resolved != "two" || status.Artifact != nil {
		t.Errorf("a new commit gave %+v", status)
	}
	w.fail(status.Job, api.ReasonBuildTimeout)
	w.expect("a", api.ReasonBuildTimeout)
	w.expectWait(time.Minute)
	w.edit("a", func(s *spec) { s.Source.Git.PollInterval.Duration, s.Build = 0, &v1alpha1.Build{Disabled: true} })
	w.expect("a", api.ReasonReady)
	w.expectWait(recheckInterval)
	w.expectJobs(5, 0)
}

func TestWhatTheStoreHasNeedsNoJob(t *testing.T) {
	w := newWorld(t)
	// A Python function's package.json is none of the build's business.
	content := origintest.Zip(t, origintest.Files{"main.py": "", "package.json": `{"dependencies": {"a": "1"}}`})
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	w.add("a", source{Upload: &v1alpha1.UploadSource{SHA256: sum}})
	w.add("b", source{URL: &v1alpha1.URLSource{SHA256: sum}})
	w.expect("a", api.ReasonAwaitingUpload)
	w.expectWait(500 * time.Millisecond)
	w.store.add(content)
	w.expect("a", api.ReasonReady)
	w.store.down = errors.New("refused")
	w.expect("a", api.ReasonReady)
	w.expect("b", api.ReasonStoreUnavailable)
	w.store.down = nil
	w.expect("b", api.ReasonReady)
	w.expectJobs(0, 0)

	clear(w.store.contents)
	w.expect("a", api.ReasonAwaitingUpload)
	w.expect("b", api.ReasonFetching)
}

func TestConfigMapIsFollowedAndOutlived(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{ConfigMap: &v1alpha1.ConfigMapSource{Name: "code"}})
	w.expect("a", api.ReasonConfigMapNotFound)
	code := &corev1.ConfigMap{ObjectMeta: named("code"), Data: map[string]string{"hello.py": "one"}}
	w.must(w.Create(t.Context(), code))
	first := w.expect("a", api.ReasonReady).Artifact
	code.BinaryData = map[string][]byte{"logo.png": {0}}
	w.must(w.Update(t.Context(), code))
	if second := w.expect("a", api.ReasonReady).Artifact; first.FileName != "hello.py" || second.FileName != "" || first.Digest == second.Digest {
		t.Errorf("one key gave %+v, and two %+v", first, second)
	}
	w.must(w.Delete(t.Context(), code))
	w.expectText(w.expect("a", api.ReasonReady).Message, `no ConfigMap "code"`)
}

func TestJobWithoutAPodSaysWhyUntilItGetsOne(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Files: withDependency})
	job := w.job(w.expect("a", api.ReasonBuilding).Job)
	w.must(w.Create(t.Context(), &corev1.Event{
		ObjectMeta: named("event"), InvolvedObject: corev1.ObjectReference{UID: job.UID},
		Reason: "FailedCreate", Message: `Error creating: pods "x-abcde" is forbidden: exceeded quota: team`,
	}))
	w.expectText(w.expect("a", api.ReasonQuotaExceeded).Message, "exceeded quota: team")
	w.finish(job.Name, outcome{}, []byte("built"))
	w.expect("a", api.ReasonReady)
}

func TestBusyStoreHoldsAWorkerOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.add("a", source{Files: withDependency})
		w.store.busy = true
		start := time.Now()
		w.expect("a", api.ReasonStoreUnavailable)
		if took := time.Since(start); took > 10*time.Second {
			t.Errorf("two passes took %s", took)
		}
		w.expectWait(500 * time.Millisecond)
		w.store.busy = false
		w.expect("a", api.ReasonBuilding)
	})
}

func TestWhatTheStoreLosesIsBuiltAgain(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Files: withDependency})
	w.finish(w.expect("a", api.ReasonBuilding).Job, outcome{}, []byte("built"))
	w.expect("a", api.ReasonReady)
	clear(w.store.contents)
	w.expectWait(5 * time.Minute)
	w.finish(w.expect("a", api.ReasonBuilding).Job, outcome{}, []byte("built"))
	w.expect("a", api.ReasonReady)
	w.expectJobs(2, 1)
}

func TestLoneFolderOfARepositoryIsTakenOffOnlyToInstall(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Git: &v1alpha1.GitSource{URL: "https://git.example/a"}})
	w.finish(w.expect("a", api.ReasonFetching).Job, outcome{Resolved: "one"}, origintest.Zip(t, origintest.Files{"app/requirements.txt": "flask"}))
	work := func() *prepare.Build {
		return w.task(w.job(w.expect("a", api.ReasonBuilding).Job).Spec.Template.Spec.InitContainers[1]).Build
	}
	if got := work(); !got.Unwrap || len(got.Install) != 1 {
		t.Errorf("the default build is %+v", got)
	}
	w.edit("a", func(s *spec) { s.Build = &v1alpha1.Build{Command: []string{"make"}} })
	if got := work(); got.Unwrap {
		t.Errorf("the build with a command is %+v", got)
	}
}

func TestInstalledTreeNeedsNoJob(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Files: origintest.Files{
		"main.py": "", "requirements.txt": "flask", ".python_packages/flask-3.1.0.dist-info/WHEEL": "Tag: py3-none-any",
	}})
	if status := w.expect("a", api.ReasonReady); *status.Artifact != *status.Fetched {
		t.Errorf("the artifact is %v, and not the source %v", status.Artifact, status.Fetched)
	}
	w.expectJobs(0, 0)
}

func TestSourceKeepsItsStepsUntilItChanges(t *testing.T) {
	w := newWorld(t)
	files := origintest.Files{"main.py": "", "pyproject.toml": "[project]\ndependencies = ['flask']"}
	w.add("a", source{Files: files})
	w.expect("a", api.ReasonBuilding)

	// An earlier Simmer found nothing to install in it, and then the store lost it.
	var function v1alpha1.Function
	w.must(w.Get(t.Context(), key("a"), &function))
	function.Status.Source.DependencyFiles, function.Status.Source.Fetched = nil, nil
	w.must(w.Status().Update(t.Context(), &function))
	if status := w.expect("a", api.ReasonReady); *status.Artifact != *status.Fetched {
		t.Errorf("the artifact is %v, and not the source %v", status.Artifact, status.Fetched)
	}
	w.edit("a", func(s *spec) { s.Source.Files["main.py"] = "new" })
	w.expect("a", api.ReasonBuilding)
}

func TestRollbackTakesTheStepsOfItsRevision(t *testing.T) {
	w := newWorld(t)
	w.add("a", source{Files: origintest.Files{"main.py": "", "pyproject.toml": "[project]\ndependencies = ['flask']"}})
	var function v1alpha1.Function
	w.must(w.Get(t.Context(), key("a"), &function))
	prepare.PinSurvey(&function, nil) // An earlier Simmer ran it as it was.
	w.must(w.Update(t.Context(), &function))
	w.expect("a", api.ReasonReady)
	w.expectJobs(0, 0)

	w.edit("a", func(s *spec) { s.Source.Files["main.py"] = "new" })
	w.expect("a", api.ReasonBuilding)
}

func TestRenamedKeyOfAConfigMapIsSurveyedAgain(t *testing.T) {
	w := newWorld(t)
	code := &corev1.ConfigMap{ObjectMeta: named("code"), Data: map[string]string{"index.js": "code"}}
	w.must(w.Create(t.Context(), code))
	w.add("a", source{ConfigMap: &v1alpha1.ConfigMapSource{Name: "code"}})
	w.expect("a", api.ReasonReady)
	code.Data = map[string]string{"index.ts": "code"}
	w.must(w.Update(t.Context(), code))
	w.expectText(strings.Join(w.expect("a", api.ReasonReady).DependencyFiles, " "), "*.ts")
}
