package registries

import "context"

// rubySourcesScript prints the sources of RubyGems, the index host that Bundler uses for each, and Bundler's mirrors.
const rubySourcesScript = `
require "bundler"
require "bundler/fetcher"
Gem.configuration
Gem.sources.to_a.each do |source|
  remote = Struct.new(:uri).new(Bundler.settings.mirror_for(source))
  puts remote.uri, Bundler::Fetcher::Index.allocate.instance_eval { @remote = remote; fetch_uri }
end
Bundler.settings.all.grep(/\Amirror\./).each { |key| puts Bundler.settings[key] }
`

func listRubyURLs(ctx context.Context, q *query) ([]string, error) {
	return q.findInOutput(ctx, `(.+)`, "-e", rubySourcesScript)
}
