// A shop's catalogue in nlohmann's JSON, and searches by price. Usage: catalogue PRODUCTS SEARCHES
#include <cstdio>
#include <nlohmann/json.hpp>
#include <random>

static std::string words(int count, std::mt19937 &random) {
  static const char *const vocabulary[] = {"light", "steel", "garden", "folding", "chair", "waterproof", "set", "oak"};
  std::string text = "the";
  while (count--) (text += ' ') += vocabulary[random() % std::size(vocabulary)];
  return '"' + text + '"';
}

static std::string catalogue_text(int products, std::mt19937 &random) {
  auto number = [&](int limit) { return std::to_string(random() % limit); };
  std::string text = "[";
  for (int id = 0; id < products; id++) {
    text += R"({"id":)" + std::to_string(id) + R"(,"name":)" + words(2 + random() % 3, random);
    text += R"(,"price":)" + number(1000) + R"(,"stock":)" + number(20);
    text += R"(,"description":)" + words(5 + random() % 20, random);
    text += R"(,"size":{"width":)" + number(200) + R"(,"height":)" + number(200) + R"(},"reviews":[)";
    for (int left = random() % 4; left > 0; left--) {
      text += R"({"stars":)" + number(6) + R"(,"text":)" + words(3 + random() % 12, random) + (left > 1 ? "}," : "}");
    }
    text += "]},";
  }
  text.back() = ']';
  return text;
}

int main(int, char **arguments) {
  int products = atoi(arguments[1]), searches = atoi(arguments[2]);
  std::mt19937 random(products);
  const auto catalogue = nlohmann::json::parse(catalogue_text(products, random));

  size_t sum = 0;
  for (int search = 0; search < searches; search++) {
    int most = random() % 1000;
    for (const auto &product : catalogue) sum += product["price"] <= most && product["stock"] > 0;
    sum += catalogue[random() % products].dump().size();
  }
  printf("%zu\n", sum);
}
