package manifest

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/budget"
)

// batchSize is how much of a file one goroutine parses.
const batchSize = 256 << 10

// Loader loads manifests, parsing again only the files that changed since its
// last load. It is not safe for concurrent use.
type Loader struct {
	// Paths are files, or directories to search.
	Paths []string
	// DefaultNamespace is for namespaced objects that name none.
	DefaultNamespace string
	// Advise asks for what only lint needs.
	Advise bool
	// EmulatedVersion decides which kinds are read.
	EmulatedVersion engines.KubernetesVersion
	// Origin is nil for the platform's files.
	Origin *Origin

	parsed map[string]*parsedFile
}

// File is one that was read. Its Digest is the same for as long as its objects are.
type File struct {
	Path    string
	Digest  files.Digest
	batches []*Objects
}

// Objects leaves out the problems, which are among those of the whole load.
func (f File) Objects() *Objects {
	all := new(Objects)
	for _, batch := range f.batches {
		all.add(batch)
	}
	all.Problems = nil
	return all
}

type parsedFile struct {
	path    string
	stamp   files.Stamp
	digest  files.Digest
	batches []*Objects
}

// cut tells that the file was not read to its end.
func (f *parsedFile) cut() bool {
	return slices.ContainsFunc(f.batches, func(batch *Objects) bool { return batch.Meter.Cut })
}

// Load reads all manifests. The result is fit for use only if none of its
// Problems is an error.
func (l *Loader) Load(reader *files.Reader) *Objects { return l.load(reader, false) }

// load reads a file that was cut short again only if told to, or one team could slow every load.
func (l *Loader) load(reader *files.Reader, finishCut bool) *Objects {
	all := new(Objects)
	parsed := make(map[string]*parsedFile, len(l.parsed))
	var inOrder []*parsedFile
	parsers := startParsers()
	parsers.finishCut = finishCut
	reached := map[string]bool{}
	for _, path := range l.Paths {
		tree := reader.Tree(path)
		if len(tree) == 0 {
			all.warnOfEmpty(path, "no .yaml, .yml or .json file in this directory")
		}
		for _, file := range tree {
			if reached[file.Real] {
				continue
			}
			reached[file.Real] = true
			result, err := l.parseFile(reader, file, parsers)
			if err != nil {
				all.Problems.Errorf(problem.Position{File: file.Path}, "%v", err)
				continue
			}
			reader.Keep(file, result.digest, result)
			reader.Include(result.digest)
			parsed[file.Path] = result
			inOrder = append(inOrder, result)
		}
	}
	parsers.wait()
	// The next load starts from what is on disk.
	if !reader.IsSecondTry() {
		l.parsed = parsed
	}

	if spent := parsers.spent.Load(); spent > budget.ReadingLimit {
		return tooCostly(l.Paths[0], spent)
	}
	if slices.ContainsFunc(inOrder, (*parsedFile).cut) {
		return l.load(reader, true)
	}

	kustomized := checkKustomizations(reader, l.Paths, inOrder)
	for _, file := range inOrder {
		all.Files = append(all.Files, File{file.path, file.digest, file.batches})
		for _, batch := range file.batches {
			if kustomized.LeavesOut(file.path) {
				batch = &Objects{DenyRules: batch.DenyRules, Problems: batch.Problems}
			}
			all.add(batch)
		}
	}
	if len(inOrder) > 0 && all.Loaded == 0 && len(all.Problems) == 0 {
		all.warnOfEmpty(l.Paths[0], fmt.Sprintf("no policy found: skipped %d objects of other kinds", all.Skipped))
	}
	all.checkDuplicates(reader)
	l.refuseUnreadDenyRules(reader, reached, &all.Problems)
	all.Problems = append(all.Problems, kustomized.Problems...)
	return all
}

func (o *Objects) warnOfEmpty(path, message string) {
	o.Problems = append(o.Problems, problem.Problem{Position: problem.Position{File: path}, Message: message, Warning: true, Emptied: true})
}

// parseFile's batches are filled in once parsers has finished.
func (l *Loader) parseFile(reader *files.Reader, file files.File, parsers *parsers) (*parsedFile, error) {
	if kept, ok := reader.Kept(file).(*parsedFile); ok && parsers.mayReuse(kept) {
		return parsers.reuse(kept), nil
	}
	previous := l.parsed[file.Path]
	if previous != nil && !parsers.mayReuse(previous) {
		previous = nil
	}
	if previous != nil && !reader.Distrust && !reader.Holds(file.Path) && previous.stamp.ProvesUnchanged(file.Stamp) {
		return parsers.reuse(previous), nil
	}
	text, digest, err := reader.ReadOnce(file)
	if err != nil {
		return nil, err
	}
	result := &parsedFile{path: file.Path, stamp: file.Stamp, digest: digest}
	if previous != nil && previous.digest == result.digest {
		result.batches = previous.batches
		return parsers.reuse(result), nil
	}
	for chunks := document.Split(file.Path, text); len(chunks) > 0; {
		count := 0
		for size := 0; count < len(chunks) && size < batchSize; count++ {
			size += len(chunks[count].Text)
		}
		batch, objects := chunks[:count], new(Objects)
		chunks = chunks[count:]
		result.batches = append(result.batches, objects)
		parsers.jobs <- func(parser *document.Parser) { *objects = *l.parse(parser, batch, &parsers.spent) }
	}
	return result, nil
}

// processors is read as the program starts. The module then adds one for each of Envoy's workers, which a load must leave free.
var processors = runtime.GOMAXPROCS(0)

// parsers are a goroutine for each processor, each with its own Parser.
type parsers struct {
	jobs    chan func(*document.Parser)
	running guard.Group
	// spent is what all the files of a team's folder have cost, in this load or when they were parsed.
	spent     atomic.Int64
	finishCut bool
}

func (p *parsers) mayReuse(file *parsedFile) bool { return !p.finishCut || !file.cut() }

func (p *parsers) reuse(file *parsedFile) *parsedFile {
	for _, batch := range file.batches {
		p.spent.Add(batch.Meter.Spent)
	}
	return file
}

func startParsers() *parsers {
	// A short queue keeps them busy, without holding many files in memory.
	p := &parsers{jobs: make(chan func(*document.Parser), 32)}
	for range processors {
		p.running.Go(func() {
			var parser document.Parser
			for job := range p.jobs {
				job(&parser)
			}
		})
	}
	return p
}

func (p *parsers) wait() {
	close(p.jobs)
	p.running.Wait()
}
