// A server whose threads keep sessions in maps. Each session is busy, and comes with an audit record
// and a note that nothing reads again. It serves for at least two seconds.
// With an argument it pauses between rounds, so that a busy machine still finishes each in time.
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

struct Session {
  long requests = 0;
  long state[31] = {};
};

struct Audit {
  long opened;
  long details[31];
};

class Shard {
public:
  void open(int id) {
    sessions[id] = std::make_unique<Session>();
    audits.push_back(std::make_unique<Audit>(Audit{id, {}}));
    notes.emplace(id, "opened by user number " + std::to_string(id));
  }

  void serve() {
    for (auto &[id, session] : sessions) {
      ++session->requests;
      for (long &word : session->state) word += id;
    }
  }

private:
  std::map<int, std::unique_ptr<Session>> sessions;
  std::vector<std::unique_ptr<Audit>> audits;
  std::map<int, std::string> notes;
};

void work(bool is_paced) {
  using Clock = std::chrono::steady_clock;
  Shard shard;
  for (int id = 0; id < 50000; ++id) shard.open(id);
  const auto end = Clock::now() + std::chrono::seconds(2);
  for (int round = 0; round < 100 || Clock::now() < end; ++round) {
    shard.serve();
    if (is_paced) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

int main(int argc, char **) {
  std::thread first(work, argc > 1), second(work, argc > 1);
  first.join();
  second.join();
}
