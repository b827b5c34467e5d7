// A road network in Boost.Graph, and routes through it. Usage: roads SIDE ROUTES
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/dijkstra_shortest_paths.hpp>
#include <cstdio>
#include <random>

struct Road {
  int seconds;
  int metres;
};

// Roads can be closed and opened, and a junction knows those that lead to it.
using Network = boost::adjacency_list<boost::listS, boost::vecS, boost::bidirectionalS, boost::no_property, Road>;

// A grid of streets, of which some go one way.
static void load(Network &network, int side, std::mt19937 &random) {
  auto connect = [&](int from, int to) {
    int metres = 50 + random() % 400;
    Road road{metres / int(5 + random() % 20), metres};
    add_edge(from, to, road, network);
    if (random() % 8) add_edge(to, from, road, network);
  };
  for (int junction = 0; junction < side * side; junction++) {
    if ((junction + 1) % side) connect(junction, junction + 1);
    if (junction + side < side * side) connect(junction, junction + side);
  }
}

int main(int, char **arguments) {
  int side = atoi(arguments[1]), routes = atoi(arguments[2]);
  std::mt19937 random(side);
  Network network(side * side);
  load(network, side, random);

  std::vector<int> seconds(side * side);
  long sum = 0;
  for (int route = 0; route < routes; route++) {
    int from = random() % seconds.size(), to = random() % seconds.size();
    dijkstra_shortest_paths(network, from, weight_map(get(&Road::seconds, network)).distance_map(seconds.data()));
    sum += seconds[to];
    for (auto approach : make_iterator_range(in_edges(to, network))) sum += network[approach].metres;
  }
  printf("%ld\n", sum);
}
