package snapshot

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// TeamOptions say where the teams' folders are.
type TeamOptions struct {
	// Dir has a folder for each team.
	Dir string
	// Only, if set, is the one team whose folder a tool reads. That is at Path, or else in Dir.
	Only, Path string
	// MayLack takes that one folder for empty if it is missing, as it may be on one side of a diff.
	MayLack bool
}

// Enabled tells whether any folder is read.
func (o *TeamOptions) Enabled() bool { return o.Dir != "" || o.Only != "" }

// Folder returns where a team's is.
func (o *TeamOptions) Folder(team string) files.Folder {
	if o.Path != "" {
		return files.Folder{Name: o.Path}
	}
	return files.Folder{Parent: o.Dir, Name: team}
}

// place has all the folders that are read, or is empty.
func (o *TeamOptions) place() string { return cmp.Or(o.Path, o.Dir) }

func (o *Options) validateTeams() error {
	own := o.Teams.place()
	if o.Teams.Only != "" && own == "" {
		return fmt.Errorf("--team %[1]s needs --teams, or its folder: --team %[1]s=PATH", o.Teams.Only)
	}
	var errs []error
	apart := func(flag string, paths ...string) {
		for _, path := range paths {
			if own != "" && path != "" && path != o.Policy.Tree && (files.IsInside(own, path) || files.IsInside(path, own)) {
				errs = append(errs, fmt.Errorf("--%s %s and the teams' %s overlap, so a team's files would count as the platform's: keep them side by side", flag, path, own))
			}
		}
	}
	apart("policy", o.Policy.Paths...)
	apart("routes", o.Routes...)
	apart("api-keys", o.Identity.Value("api-keys"))
	return errors.Join(errs...)
}

// folders is what the teams' folders held at one moment.
type folders struct {
	all []*teams.Folder
	// fault, if set, is why the directory could not be listed.
	fault problem.List
}

// folderReader reads one team's folder, and keeps from load to load what did not change.
type folderReader struct {
	loader   manifest.Loader
	compiled compiledTerms
	last     *teams.Folder
}

// readFolders leaves a folder that has gone among the inputs for one more load, so that the watcher sees if it comes straight back.
func (b *Builder) readFolders(reader *files.Reader) (read folders) {
	o := &b.options.Teams
	names := []string{o.Only}
	if o.Only == "" && o.Dir != "" {
		var err error
		if names, err = reader.Folders(o.Dir); err != nil {
			read.fault.Errorf(problem.Position{File: o.Dir}, "--teams: %v", err)
		}
		names = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(names), maps.Keys(b.folderReaders)))))
	} else if o.Only == "" {
		return read
	}
	for _, name := range names {
		place := o.Folder(name)
		// Without the directory, or the one folder that was asked for, nobody has removed anything on purpose.
		inner, exists := reader.Within(place)
		if !exists && read.fault == nil && (o.Only == "" || o.MayLack) {
			delete(b.folderReaders, name)
			continue
		}
		if b.folderReaders[name] == nil {
			b.folderReaders[name] = &folderReader{last: new(teams.Folder), loader: manifest.Loader{
				Paths: []string{place.Path()}, Origin: &manifest.Origin{Team: name}, Advise: b.options.Advise, EmulatedVersion: b.options.Policy.EmulatedVersion,
			}}
		}
		read.all = append(read.all, b.readFolder(b.folderReaders[name], inner))
	}
	return read
}

func (b *Builder) readFolder(r *folderReader, reader *files.Reader) *teams.Folder {
	loaded := r.loader.Load(reader)
	folder := &teams.Folder{Name: r.loader.Origin.Team, Path: r.loader.Paths[0], Spelling: loaded.Misspellings}
	found := slices.DeleteFunc(slices.Clone(loaded.Problems), func(p problem.Problem) bool { return p.Emptied })
	if b.options.Advise {
		manifest.WarnOfMisnamed(reader, folder.Path, &folder.Spelling)
	}
	covered := []byte(found.Error())
	for _, file := range loaded.Files {
		covered = append(append(append(covered, file.Path...), 0), file.Digest[:]...)
	}
	if folder.Digest = sha256.Sum256(covered); folder.Digest == r.last.Digest {
		return r.last
	}

	t := terms{options: &b.options, compiler: b.rules, payer: "team " + folder.Name, compiled: compiledTerms{}, last: r.compiled}
	byPath := map[string]*teams.Part{}
	faulty := map[string]bool{}
	for _, p := range found.Errors() {
		faulty[p.File] = faulty[p.File] || p.Other == ""
	}
	for _, file := range loaded.Files {
		part := t.part(file.Objects(), !faulty[file.Path])
		part.Path, part.Digest = file.Path, file.Digest
		folder.Parts, byPath[file.Path] = append(folder.Parts, part), part
	}
	for _, p := range found {
		// A preset's route has no file of the team's.
		path := p.File
		if byPath[path] == nil && !files.IsUnder(path, folder.Path) {
			path = folder.Path
		}
		if byPath[path] == nil {
			byPath[path] = &teams.Part{Path: path}
			folder.Parts = append(folder.Parts, byPath[path])
		}
		byPath[path].Problems = append(byPath[path].Problems, p)
	}
	r.compiled, r.last = t.compiled, folder
	return folder
}

// part does for a team's objects what a load does for the platform's. sound tells that reading them found no error.
func (t *terms) part(read *manifest.Objects, sound bool) *teams.Part {
	part := &teams.Part{Written: read.DenyRules, Maps: read.Maps, Teams: read.Teams, Loaded: read.Loaded, Cost: read.Meter.Spent, Problems: read.Problems}
	t.problems = &part.Problems
	part.Policy = teams.Policy{RBAC: read.RBAC, Grants: t.grants(read.Grants), DenyRules: t.denyRules(read.DenyRules)}
	for _, m := range read.Maps {
		t.options.refuseLoggedTokens(m, &part.Problems)
	}
	// One rule that the engine finds fault with would refuse everyone's requests.
	for _, rule := range part.DenyRules {
		if err := deny.New([]*deny.Rule{rule}).Err(); err != nil && sound {
			part.Problems.Errorf(objects.PositionOf(rule.Source()), "%v", err)
		}
	}
	return part
}

// platform is what these files hold the teams to.
func (f *Files) platform(roles *teams.RBAC) *teams.Platform {
	o := f.options
	return &teams.Platform{
		Revision: f.Revision, Teams: f.objects.Teams, Maps: f.maps, RBAC: roles,
		Privileged: o.privileged(), RootNamespace: o.Cluster.RootNamespace, Strict: o.Strict,
		CheckSlips: func(rules []objects.DenyRule, maps []*routes.Map, problems *problem.List) {
			refuseSlips(rules, maps, len(f.maps) > 0, problems)
		},
		Parse: func(object *cluster.Object, origin manifest.Origin) *teams.Part {
			t := terms{options: o, compiler: f.rules, compiled: compiledTerms{}}
			if origin.Team != "" {
				t.payer = "team " + origin.Team
			} else if !origin.Platform {
				t.payer = "namespace " + object.Namespace
			}
			read := (&manifest.Loader{Origin: &origin, EmulatedVersion: o.Policy.EmulatedVersion}).ParseObject(object.JSON)
			part := t.part(read, len(read.Problems.Errors()) == 0)
			if part.Loaded != 1 && len(part.Problems.Errors()) == 0 {
				part.Problems.Errorf(problem.Position{}, "it is not of a kind that is read")
			}
			return part
		},
	}
}

// WithFoldersOf returns the platform's files as they are here, with the teams' as they are in another load.
func (f *Files) WithFoldersOf(other *Files) *Files {
	if f == nil {
		return nil
	}
	next := *f
	next.folders, next.candidate = other.folders, f.candidate.WithFoldersOf(other)
	return &next
}

// FoldersErr tells why --teams could not be listed, which must stop a start.
func (f *Files) FoldersErr() problem.List { return f.folders.fault }
