// A small file for compilers to compile under heaptrack. It is never run.
#include <algorithm>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

int main() {
  std::map<std::string, std::vector<int>> positions;
  std::string word;
  for (int position = 0; std::cin >> word; position++) positions[word].push_back(position);
  for (auto &[text, found] : positions) {
    std::sort(found.rbegin(), found.rend());
    std::ostringstream line;
    line << text << ' ' << found.size() << ' ' << found[0] << '\n';
    std::cout << line.str();
  }
}
